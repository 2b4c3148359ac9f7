#include <fmt/format.h>

#include <ctime>

#include "base/text.hpp"
#include "io/bench/bench.hpp"
#include "io/bench/foreign_flags.hpp"
#include "io/bench/job.hpp"
#include "io/bench/judge.hpp"
#include "session/job_settings.hpp"

namespace stallmap::bench {
namespace {

constexpr std::int64_t kMany = 1'000'000'000;
constexpr std::array kApis{"posix", "uring", "mpiio", "cufile", "s3"};

/// How often a flag was given.
int count_of(const options::Settings& settings, const char* name) {
  return settings
      .parsed(name,
              [](const std::string& text) {
                const std::vector<std::string> each = base::split(text, ',');
                return static_cast<int>(std::count_if(each.begin(), each.end(), base::parse_switch));
              })
      .value_or(0);
}

/// IOR's -O, as settings of their own.
options::Settings directives_of(const options::Settings& settings) {
  const std::vector<std::string> known{"stonewallingwearout", "mintimeduration", "useo_direct",
                                       "stonewallingstatusfile", "saverankperformancedetailscsv"};
  options::Settings directives;
  for (const std::string& entry : settings.has("directive")
                                      ? base::split(settings.text("directive").value(), ',')
                                      : std::vector<std::string>{}) {
    const std::size_t equals = entry.find('=');
    const std::string name = base::lower_case(base::trim(entry.substr(0, equals)));
    if (equals == std::string::npos || std::find(known.begin(), known.end(), name) == known.end()) {
      throw base::UsageError(fmt::format(
          "-O {} cannot be honoured; -O takes stoneWallingWearOut, stoneWallingStatusFile, minTimeDuration and "
          "useO_DIRECT. Give other settings as flags, and use --json FILE for a summary",
          entry));
    }
    directives.add(
        {{name, std::string(base::trim(entry.substr(equals + 1))), "-O " + entry.substr(0, equals)}});
  }
  return directives;
}

void check_together(const BenchRequest& request) {
  const auto refuse_if = [](bool wrong, const std::string& message) {
    if (wrong) throw base::UsageError(message);
  };
  refuse_if(request.transfer % 8 != 0, "-t must be a multiple of 8");
  refuse_if(
      (request.write || request.block_given) && request.block % request.transfer != 0,
      fmt::format("-b, which is {}, must be a multiple of -t, which is {}", request.block, request.transfer));
  refuse_if(static_cast<double>(request.block) * static_cast<double>(request.segments) > 1e15,
            "-b times -s is over a petabyte for each rank");
  refuse_if(request.direct && request.transfer % 512 != 0,
            "direct I/O needs -t to be a multiple of the device's block size, such as 4K");
  refuse_if(request.direct && !request.cold,
            "direct I/O goes past the page cache, so it cannot be --cache warm");
  refuse_if(request.shift_nodes != 0 && request.shuffle_ranks,
            "-C and -Z are two ways to choose whose data is read; give one");
  refuse_if(request.folder_per_rank && !request.file_per_rank, "-u needs -F");
  refuse_if(request.check_read && !request.write && request.signature == 0,
            "-R on a file from another run needs that run's -G");
  refuse_if(
      request.random_offsets > 1 && request.write && (request.read || request.check_write),
      "-z -z leaves holes in what it writes, so write with -w alone, or read an existing file with -r alone");
  refuse_if(request.wear_out && !request.stonewall, "-O stoneWallingWearOut=1 needs -D");
  refuse_if(request.queue_depth > 1 && request.api != Api::uring,
            "--queue-depth needs -a URING; with -a POSIX, use --threads");
  refuse_if(request.api == Api::mpiio && (request.threads > 1 || request.direct),
            "-a MPIIO takes neither --threads nor --posix.odirect");
}

void check_for_store(const BenchRequest& request, int ranks) {
  const auto refuse_if = [](bool wrong, const std::string& message) {
    if (wrong) throw base::UsageError(message);
  };
  for (const std::string& path :
       request.file_per_rank ? base::split(request.path, '@') : std::vector{request.path}) {
    refuse_if(data::in_object_store(path) != (request.api == Api::s3),
              "-a S3 and -o s3://BUCKET/NAME go only with each other");
    if (request.api != Api::s3) return;
    refuse_if(data::ObjectPath(path).key.empty() || path.ends_with('/'),
              "-o names the object, as s3://BUCKET/NAME, and not its folder");
  }
  refuse_if(request.direct || !request.cold,
            "an object store has no page cache, so leave out --posix.odirect and --cache");
  if (!request.write) return;
  const std::uint64_t parts = request.block / request.transfer * request.segments;
  refuse_if(ranks > 1 && !request.file_per_rank, "each rank must write an object of its own; give -F");
  refuse_if(request.use_existing || request.random_offsets > 0,
            "an object is written afresh and in order, so leave out -E and -z");
  refuse_if((parts > 1 && request.transfer < data::NewObject::kLeastPart) ||
                request.transfer > data::NewObject::kLargestPart,
            "an object store takes parts of 5M to 5G; give such a -t, or the same size as -b");
  refuse_if(parts > data::NewObject::kMostParts, "an object has at most 10,000 parts; give a larger -t");
}

BenchRequest read_request(const options::Settings& settings) {
  const auto on = [&](const char* name) { return settings.flag(name).value_or(false); };
  const auto number = [&](const char* name, std::int64_t least, std::int64_t usual, std::int64_t most = kMany) {
    return static_cast<int>(settings.integer(name, least, most).value_or(usual));
  };
  const options::Settings directives = directives_of(settings);
  BenchRequest request;
  request.api = static_cast<Api>(settings.choice("api", {kApis.begin(), kApis.end()}).value_or(0));
  // As in IOR, -W without -w writes nothing, and only checks what is there.
  request.check_read = on("check-read") || (on("check-write") && !on("write"));
  request.check_write = on("check-write") && on("write");
  const bool any = on("write") || on("read") || request.check_read;
  request.write = !any || on("write");
  request.read = !any || on("read") || request.check_read;
  request.path = settings.text("test-file").value_or(request.path);
  data::check_location(request.path);
  if (data::in_object_store(request.path) && !settings.has("api")) request.api = Api::s3;
  if (request.api == Api::s3) {
    request.block = settings.size("block-size").value_or(8 * data::kObjectPart);
    request.transfer = std::min(data::kObjectPart, request.block);
  }
  request.block_given = settings.has("block-size");
  request.transfer_given = settings.has("transfer-size");
  request.block = settings.size("block-size").value_or(request.block);
  request.transfer = settings.size("transfer-size").value_or(request.transfer);
  request.segments = static_cast<std::uint64_t>(number("segments", 1, 1));
  request.file_per_rank = on("file-per-rank");
  request.folder_per_rank = on("folder-per-rank");
  request.keep = on("keep");
  request.use_existing = on("use-existing");
  request.force = on("force");
  request.repetitions = number("repetitions", 1, 1, 10'000);
  request.pause = base::Seconds(number("delay", 0, 0));
  request.shift_nodes = on("reorder") ? number("node-offset", 0, 1) : 0;
  request.shuffle_ranks = count_of(settings, "reorder-random") > 0;
  request.random_offsets = std::min(count_of(settings, "random-offsets"), 2);
  request.seed = static_cast<std::uint64_t>(number("random-seed", 0, 0));
  if (const int seconds = number("stonewall", 0, 0); seconds > 0) request.stonewall = base::Seconds(seconds);
  request.stonewall_file = directives.text("stonewallingstatusfile").value_or("");
  request.wear_out = directives.flag("stonewallingwearout").value_or(false) &&
                     (request.stonewall || request.stonewall_file.empty());
  request.least_time = base::Seconds(directives.integer("mintimeduration", 0, kMany).value_or(0));
  request.fsync = on("fsync");
  request.signature =
      static_cast<std::uint32_t>(settings.integer("signature", INT32_MIN, UINT32_MAX).value_or(0));
  request.direct =
      on("posix.odirect") || directives.flag("useo_direct").value_or(false) || request.api == Api::cufile;
  request.cold = settings.choice("cache", {"cold", "warm"}) != 1;
  request.threads = number("threads", 1, 1, 4096);
  request.queue_depth =
      static_cast<unsigned>(number("queue-depth", 1, request.api == Api::uring ? 32 : 1, 4096));
  return request;
}

std::unique_ptr<session::Job> make_job(session::Session& session, const options::Settings& settings) {
  options::refuse_foreign(settings, kForeignFlags);
  options::refuse_foreign(settings, kPosixFlags);
  if (directives_of(settings).has("saverankperformancedetailscsv"))
    session.announce(
        "-O saveRankPerformanceDetailsCSV has no effect; each rank's figures are in the results file, and "
        "report --csv writes them");
  if (settings.has("node-offset") && settings.has("reorder-random"))
    session.announce("-Q has no effect with -Z, so a rank may read its own node's data; use -C");
  if (const auto tasks = settings.integer("tasks", -1, kMany); tasks > 0 && tasks != session.world().size())
    throw base::UsageError(fmt::format("-N {} cannot be honoured; every rank takes part, so start {}", *tasks,
                                       base::counted(static_cast<std::size_t>(*tasks), "rank")));
  BenchRequest request = read_request(settings);
  check_together(request);
  check_for_store(request, session.world().size());
  if (request.signature == 0)
    request.signature =
        static_cast<std::uint32_t>(session.world().max(static_cast<double>(std::time(nullptr) % INT32_MAX)));
  record::Attributes& stored = session.record().settings;
  stored.insert(
      {{"api", std::array{"POSIX", "URING", "MPIIO", "CUFILE", "S3"}.at(static_cast<std::size_t>(request.api))},
       {"path", request.path},
       {"write", record::whole(request.write)},
       {"read", record::whole(request.read)},
       {"segments", record::whole(request.segments)},
       {"file_per_rank", record::whole(request.file_per_rank)},
       {"keep", record::whole(request.keep)},
       {"repetitions", record::whole(request.repetitions)},
       {"reorder", record::whole(request.shift_nodes != 0)},
       {"node_offset", record::whole(std::max(request.shift_nodes, 1))},
       {"reorder_random", record::whole(request.shuffle_ranks)},
       {"random_offsets", record::whole(request.random_offsets)},
       {"seed", record::whole(request.seed)},
       {"fsync", record::whole(request.fsync)},
       {"signature", record::whole(static_cast<std::int32_t>(request.signature))},
       {"direct", record::whole(request.direct)},
       {"cache", request.cold ? "cold" : "warm"},
       {"threads", record::whole(request.threads)},
       {"queue_depth", record::whole(request.queue_depth)},
       {"device", "emulated"}});
  if (request.stonewall) stored["stonewall_seconds"] = request.stonewall->count();
  const std::optional<base::Seconds> time = settings.duration("time");
  if (time) stored["time_seconds"] = time->count();
  return std::make_unique<BenchJob>(session, std::move(request), time);
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup ior{
      "The flags of IOR",
      {{"api", "NAME",
        "Choose how the transfers are made: POSIX, URING (io_uring), MPIIO, S3, or CUFILE (GPUDirect Storage). "
        "Default: POSIX, or S3 for an s3:// path.",
        'a'},
       {"write", "", "Write the file. With neither -w nor -r, it is written and then read.", 'w'},
       {"read", "", "Read the file. With -r alone and no -b, an existing file is read whole.", 'r'},
       {"test-file", "PATH",
        "Use this file, or the object s3://BUCKET/NAME. With -F, several paths joined by @ are dealt out to "
        "the ranks. Default testFile.",
        'o'},
       {"block-size", "SIZE",
        "Give each rank this many contiguous bytes in each segment. Default 1M, or 64M on S3.", 'b'},
       {"transfer-size", "SIZE", "Move this many bytes in each call. Default 256K, or 8M on S3.", 't'},
       {"segments", "N",
        "Make the file this many segments long. A segment has one block for each rank. Default 1.", 's'},
       {"file-per-rank", "", "Give each rank a file of its own. Default: one shared file.", 'F'},
       {"folder-per-rank", "", "With -F, also give each rank a folder of its own.", 'u'},
       {"keep", "", "Keep the files that were written. Default: remove them.", 'k'},
       {"use-existing", "", "Write into the file that exists, without making it afresh.", 'E'},
       {"repetitions", "N", "Repeat the test this many times. Default 1.", 'i'},
       {"delay", "SECONDS", "Pause for this many seconds before each phase. Default 0.", 'd'},
       {"reorder", "", "Have each rank read what a rank on another node wrote.", 'C'},
       {"node-offset", "N", "With -C, read what the node this many places further on wrote. Default 1.", 'Q'},
       {.name = "reorder-random",
        .value = "",
        .help = "Have each rank read the data of a random rank, which can be itself. No two read the same.",
        .letter = 'Z',
        .repeats = true},
       {.name = "random-offsets",
        .value = "",
        .help = "Make the transfers of each block in a random order. Given twice, draw the blocks at random "
                "too, with repeats.",
        .letter = 'z',
        .repeats = true},
       {"random-seed", "N", "Seed the random choices of -Z and -z with this number. Default 0.", 'X'},
       {"stonewall", "SECONDS", "End each phase after this many seconds. Default: no limit.", 'D'},
       {"fsync", "", "Call fsync after writing, and count its time.", 'e'},
       {"check-read", "", "Check the data while reading it. Wrong data ends the run.", 'R'},
       {"check-write", "", "Read back what was written and check it, untimed. Without -w it means -R.", 'W'},
       {"signature", "N",
        "Put this number in the data, so that a later run can check it. Default: the current time.", 'G'},
       {"barriers", "", "Accepted and ignored, since all ranks always begin each phase together.", 'g'},
       {"tasks", "N", "Accepted only if it is the number of ranks, since every rank takes part.", 'N'},
       {"posix.odirect", "", "Use direct I/O, which bypasses the page cache."},
       {.name = "directive",
        .value = "NAME=VALUE",
        .help = "Set one of IOR's directives: stoneWallingWearOut=1, stoneWallingStatusFile=FILE, "
                "minTimeDuration=SECONDS or useO_DIRECT=1. With the status file, a later -r reads as much as "
                "was written.",
        .letter = 'O',
        .repeats = true}}};
  const options::OptionGroup own{
      "Options that IOR does not have",
      {{"cache", "cold|warm",
        "cold evicts the file from the page cache before it is read. warm reads it once beforehand. Default "
        "cold."},
       {"threads", "N", "Make the transfers on this many threads on each rank. Default 1."},
       {"queue-depth", "N", "With -a URING, keep this many transfers in flight on each thread. Default 32."}}};
  return {
      .command =
          {.name = "io",
           .summary = "Measure how fast storage writes and reads, with the flags and the tables of IOR",
           .operands = {},
           .examples = {"stallmap io -w -r -F -b 1g -t 1m -e -o /scratch/test",
                        "stallmap io -r -o /data/any.tar -a URING -z -t 4k --posix.odirect -D 10"},
           .groups =
               {ior, own, options::foreign_group("IOR", kForeignFlags),
                options::foreign_group("IOR's POSIX back end", kPosixFlags),
                session::common_options(
                    "End the phases early, so that the command takes about this long. Default: no limit.")}},
      .make_job = make_job,
      .fails_on_findings = true,
      .judge = diagnose_io,
      .printer = {io_text},
      .add_figures = add_figures,
      .add_reference = add_reference};
}

}  // namespace stallmap::bench
