#include <fmt/format.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "collectives/sweep/job.hpp"
#include "collectives/sweep/judge.hpp"
#include "collectives/sweep/sweep.hpp"
#include "options/foreign_flags.hpp"
#include "session/job_settings.hpp"
#include "session/summary_output.hpp"

namespace stallmap::sweep {
namespace {

constexpr std::int64_t kMany = 1'000'000'000;

using options::ForeignFlag;

constexpr std::array kForeignFlags{
    ForeignFlag{'p', "parallel-init", "0|1"},
    ForeignFlag{'S', "report-timestamps", "0|1"},
    ForeignFlag{'M', "memory", "0|1"},
    ForeignFlag{'I', "per-iter-timing", "0|1"},
    ForeignFlag{'y', "stream-null", "0|1", "leave it out; a stream of its own is used", "0"},
    ForeignFlag{'C', "report-cputime", "0|1", "leave it out; the time is always to the operation's end", "0"},
    ForeignFlag{'x', "cta-policy", "N", "set NCCL_CTA_POLICY", "0"},
    ForeignFlag{'D', "device-implementation", "N", "leave it out; NCCL's own kernels are timed", "0"},
    ForeignFlag{'V', "device-cta-count", "N", "leave it out; NCCL's own kernels are timed", "16"},
    ForeignFlag{'u', "unalign", "N", "leave it out; buffers are aligned", "0"},
    ForeignFlag{'K', "per-iter-skip", "N", "leave it out, and warm up with -w", "0"},
};

/// Rank 0's value of one of nccl-tests' variables.
std::optional<double> variable(world::World& world, const char* name, double (*parse)(std::string_view)) {
  const std::string text = world.on_root([&] { return base::environment_variable(name).value_or(""); });
  options::Settings one;
  if (!text.empty()) one.add({{"value", text, name}});
  return one.parsed("value", parse);
}

double alltoallv_spread(world::World& world) {
  if (world.max(base::environment_variable("NCCL_TESTS_ALLTOALLV_MATRIX_FILE") ? 1 : 0) > 0)
    throw base::UsageError(
        "NCCL_TESTS_ALLTOALLV_MATRIX_FILE cannot be honoured; unset it, and set NCCL_TESTS_ALLTOALLV_SPREAD");
  return variable(world, "NCCL_TESTS_ALLTOALLV_SPREAD", base::parse_fraction).value_or(1);
}

/// Like nccl-tests, it goes on to FILE.0, FILE.1 and so on where the file exists.
session::Destination json_destination(const options::Settings& settings) {
  const std::string results = settings.text("output").value_or("");
  const std::string wanted = settings.text("output-file").value_or("");
  if (!wanted.empty() && base::same_file(wanted, settings.text("json").value_or("")))
    throw base::UsageError("-J and --json name the same file");
  std::string path = wanted;
  std::error_code error;
  const bool keeps =
      !session::may_replace(settings) && !wanted.starts_with("/dev/") && !wanted.starts_with("/proc/");
  for (int number = 0; keeps && std::filesystem::is_regular_file(path, error); ++number)
    path = fmt::format("{}.{}", wanted, number);
  options::Settings renamed;
  renamed.add({{"output-file", path, "-J"}});
  return {path == wanted ? settings : renamed, "output-file", results};
}

/// One of `names`, or with "all" each of them.
template <class Kind, class Names>
std::vector<Kind> one_or_all(const options::Settings& settings, const char* option, const Names& names,
                             Kind usual) {
  std::vector<std::string> words(names.begin(), names.end());
  words.emplace_back("all");
  const std::size_t chosen = settings.choice(option, words).value_or(static_cast<std::size_t>(usual));
  std::vector<Kind> kinds;
  for (std::size_t kind = 0; kind < names.size(); ++kind) {
    if (chosen == kind || chosen == names.size()) kinds.push_back(static_cast<Kind>(kind));
  }
  return kinds;
}

SweepRequest read_request(const options::Settings& settings) {
  const auto count = [&](const char* name, std::int64_t least, std::size_t usual, std::int64_t most = kMany) {
    return static_cast<std::size_t>(settings.integer(name, least, most).value_or(usual));
  };
  SweepRequest request;
  request.collective = settings.parsed("OP", base::collective_named).value();
  request.least = settings.size("minbytes").value_or(request.least);
  request.most = settings.size("maxbytes").value_or(request.most);
  if (request.least > request.most) {
    throw base::UsageError(fmt::format("-b {} is above -e {}; both are 32M unless they are given",
                                       base::format_size(request.least), base::format_size(request.most)));
  }
  request.factor = std::max<std::size_t>(count("stepfactor", 0, 1), 1);
  request.step =
      (request.factor > 1 ? settings.parsed("stepbytes", base::parse_size) : settings.size("stepbytes"))
          .value_or(request.step);
  request.loop = {count("iters", 1, request.loop.iterations), count("agg-iters", 1, 1, 100'000),
                  static_cast<Blocking>(count("blocking", 0, 0, 3)), count("cudagraph", 0, 0, 10'000)};
  if (request.loop.graph_launches > 0 && request.loop.blocking != Blocking::none)
    throw base::UsageError("-G and -z do not go together, since nothing can be waited for inside a graph");
  request.gpus = static_cast<int>(count("ngpus", 1, 1, 1024) * count("nthreads", 1, 1, 1024));
  request.registration = static_cast<transport::Registration>(count("local-register", 0, 0, 2));
  request.warm_ups = count("warmup-iters", 0, request.warm_ups);
  request.cycles = static_cast<std::int64_t>(count("run-cycles", 0, 1));
  request.checks = static_cast<int>(count("check", 0, 1));
  request.elements = one_or_all(settings, "datatype", transport::kElementNames, request.elements.front());
  request.reductions = one_or_all(settings, "op", transport::kReduceNames, request.reductions.front());
  request.root =
      settings.text("root") == "all" ? -1 : static_cast<int>(settings.integer("root", -1, kMany).value_or(0));
  request.time = settings.duration("time");
  request.device = session::device_wish(settings);
  request.console = session::json_takes_stdout(settings) ? STDERR_FILENO : STDOUT_FILENO;
  return request;
}

std::unique_ptr<session::Job> make_job(session::Session& session, const options::Settings& settings) {
  options::refuse_foreign(settings, kForeignFlags);
  SweepRequest request = read_request(settings);
  if (request.collective == base::Collective::alltoallv)
    session.record().settings["spread"] = request.spread = alltoallv_spread(session.world());
  if (settings.integer("nthreads", 1, 1024) > 1)
    session.announce(
        "-t: one thread drives all the GPUs of a rank, so small sizes may take longer than with nccl-tests");
  record::Attributes& stored = session.record().settings;
  stored.insert({{"collective", name_of(request.collective)},
                 {"min_bytes", record::whole(request.least)},
                 {"step_bytes", record::whole(request.step)},
                 {"step_factor", record::whole(request.factor)},
                 {"iters", record::whole(request.loop.iterations)},
                 {"agg_iters", record::whole(request.loop.batch)},
                 {"warmup_iters", record::whole(request.warm_ups)},
                 {"run_cycles", request.cycles},
                 {"check", record::whole(request.checks)},
                 {"gpus_per_rank", record::whole(request.gpus)},
                 {"graph_launches", record::whole(request.loop.graph_launches)},
                 {"registration", record::whole(request.registration)},
                 {"blocking", record::whole(request.loop.blocking)},
                 {"root", record::whole(request.root)},
                 {"average", settings.integer("average", 0, 3).value_or(1)},
                 {"datatype", settings.text("datatype").value_or("float")},
                 {"op", settings.text("op").value_or("sum")}});
  if (request.time) stored["time_seconds"] = request.time->count();
  if (const auto least = variable(session.world(), "NCCL_TESTS_MIN_BW", base::parse_amount))
    stored["least_busbw_bytes_per_s"] = *least * 1e9;
  session::Destination report;
  session.world().on_root([&] {
    report = json_destination(settings);
    return std::string();
  });
  return std::make_unique<SweepJob>(session, std::move(request), std::move(report));
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup sweep{
      "The flags of nccl-tests",
      {{"minbytes", "SIZE", "Begin the sweep at this size. Default 32M.", 'b'},
       {"maxbytes", "SIZE", "End the sweep at this size, or at the largest that fits in memory. Default 32M.",
        'e'},
       {"stepbytes", "SIZE", "Add this much to the size in each step. Default 1M.", 'i'},
       {"stepfactor", "N",
        "If this is above 1, multiply the size by it in each step, in place of adding --stepbytes. Default 1.",
        'f'},
       {"iters", "N", "Time this many iterations at each size. Default 20.", 'n'},
       {"warmup-iters", "N", "Run this many untimed iterations each time that the size has doubled. Default 1.",
        'w'},
       {"agg-iters", "N", "Run this many operations in each iteration. Default 1.", 'm'},
       {"run-cycles", "N",
        "Run the whole sweep this many times. With 0 it runs until a signal or --time. Default 1.", 'N'},
       {"op", "NAME",
        "Reduce with this operation: sum, prod, max, min, avg or mulsum, or all for each in turn. Default sum.",
        'o'},
       {"datatype", "NAME",
        "Use elements of this type: " +
            base::join({transport::kElementNames.begin(), transport::kElementNames.end()}, ", ") +
            ", or all for each in turn. Default float.",
        'd'},
       {"root", "N",
        "Use this rank as the root of a collective that has one, or each rank in turn with -1 or all. Default "
        "0.",
        'r'},
       {"check", "N", "Check the result of this many operations at each size, or of none with 0. Default 1.",
        'c'},
       {"average", "0|1|2|3",
        "Choose which time is reported: 0 is rank 0's, 1 the mean of the ranks, 2 the least and 3 the most. "
        "Default 1.",
        'a'},
       {"blocking", "0|1|2|3",
        "Choose what follows each iteration: 0 nothing, 1 a wait and a barrier, 2 a wait, and 3 a wait and an "
        "untimed barrier. Default 0.",
        'z'},
       {"ngpus", "N", "Drive this many GPUs from each rank. Default 1.", 'g'},
       {"nthreads", "N",
        "Drive this many times --ngpus GPUs from each rank. Unlike in nccl-tests, one thread drives them all. "
        "Default 1.",
        't'},
       {"cudagraph", "N",
        "Capture the iterations as one CUDA graph, and launch it this many times. Default 0, for no graph.",
        'G'},
       {"local-register", "0|1|2",
        "Register the buffers with NCCL: 0 does not, 1 does so locally (NCCL 2.19), and 2 as symmetric windows "
        "(NCCL 2.27). Default 0.",
        'R'},
       {"output-file", "FILE",
        "Also write the table to this file, in nccl-tests' JSON format. If the file exists, it goes to FILE.0.",
        'J'},
       {"timeout-seconds", "N",
        "Set --timeout to this many seconds. 0 leaves it as it is, so there is always a limit. Default 0.",
        'T'},
       {"device", "auto|cuda|emulated",
        "Choose what is timed. cuda is NCCL on GPU memory, and emulated is MPI on host memory. auto takes MPI "
        "only if no rank has a GPU. Default auto."}}};
  return {
      .command = {.name = "collective",
                  .summary =
                      "Time one collective over a range of sizes, with the flags and the table of nccl-tests",
                  .operands = {"OP"},
                  .examples = {"stallmap collective all_reduce -b 8 -e 128M -f 2",
                               "srun --mpi=pmix --ntasks-per-node=8 --gpus-per-node=8 stallmap collective "
                               "alltoall -b 1M -e 8G -f 4"},
                  .groups = {sweep, options::foreign_group("nccl-tests", kForeignFlags),
                             session::common_options("End the sweep after this long. Default: no limit.")},
                  // The shell's completion reads this line.
                  .notes = {"OP is one of " +
                            base::join({base::kCollectiveNames.begin(), base::kCollectiveNames.end()}, ", ")}},
      .make_job = make_job,
      .fails_on_findings = true,
      .times_mpi = true,
      .judge = diagnose_collective,
      .printer = {.text = collective_text,
                  .foreign_table = collective_table,
                  .foreign_table_end = collective_footer},
      .add_figures = add_figures,
      .add_reference = add_reference};
}

}  // namespace stallmap::sweep
