#include <fmt/format.h>

#include <climits>
#include <ctime>

#include "base/text.hpp"
#include "io/data/s3/location.hpp"
#include "session/job_settings.hpp"
#include "workload/options.hpp"
#include "workload/profiles.hpp"

namespace stallmap::workload {
namespace {

void read_data(const options::Settings& settings, Request& request, record::Attributes& stored) {
  const auto count = [&](const char* name, std::int64_t otherwise) {
    return static_cast<std::uint64_t>(settings.integer(name, 1, 1'000'000'000).value_or(otherwise));
  };
  request.data = settings.text("data").value_or("");
  data::check_location(request.data);
  DataSpec& spec = request.spec;
  spec.arrangement = {
      .format = data::formats()[settings.choice("format", data::names_of(data::formats())).value_or(0)],
      .samples_per_file = count("samples-per-file", 1)};
  spec.files = count("files", 10'000);
  spec.sample_size = settings.size("sample-size").value_or(spec.sample_size);
  spec.size_deviation = settings.parsed("sample-size-stdev", base::parse_size).value_or(0);
  request.spec_given = settings.has("sample-size");
  spec.arrangement.sequence_bytes = request.spec_given ? spec.sample_size : 0;
  spec.arrangement.sequence_tokens = count("sequence-length", 0);
  // The user's function most likely expects what the default workload has.
  const bool cut = !spec.arrangement.shards() && spec.arrangement.samples_per_file > 1;
  const bool open = request.prep.empty() || request.prep.starts_with("python:");
  spec.content = !open                       ? stages::content_for(request.prep)
                 : request.spec_given || cut ? stages::Content::bytes
                                             : stages::Content::image;
  // Rows of numbers and lines of text are no pictures, and a volume is any array.
  if (spec.arrangement.format->holds != data::Format::Holds::files &&
      (open || spec.content == stages::Content::volume))
    spec.content = stages::Content::bytes;
  request.tensor_size = settings.size("tensor-size");
  if (request.tensor_size > 8 * base::kGiB) throw base::UsageError("--tensor-size must be 8G at most");
  if (request.spec_given) stored["workload_sample_bytes"] = record::whole(spec.sample_size);
  if (!settings.has("files") && !request.spec_given && !settings.has("samples-per-file") &&
      !settings.has("format"))
    return;
  stored.insert({{"format", spec.arrangement.format->name},
                 {"files", record::whole(spec.files)},
                 {"samples_per_file", record::whole(spec.arrangement.samples_per_file)}});
}

void read_step(const options::Settings& settings, Request& request, record::Attributes& stored) {
  request.batch_size = static_cast<std::size_t>(settings.integer("batch-size", 1, kLargestBatch).value());
  request.step_time = settings.duration("step-time").value();
  request.step_time_given =
      !settings.all().at("step-time").origin.starts_with(std::string(kDefaultProfile) + ",");
  request.overlap = settings.flag("overlap").value();
  stored.insert({{"batch_size", record::whole(request.batch_size)},
                 {"step_seconds", request.step_time.count()},
                 {"overlap", record::whole(request.overlap)}});
  if (const auto listed = settings.parsed("collectives", transport::parse_collectives)) {
    request.collectives = *listed;
    stored["collectives"] = to_text(*listed);
  } else {
    request.collectives = {{base::Collective::all_reduce, settings.size("gradient-size").value()}};
    stored["gradient_bytes"] = record::whole(request.collectives[0].bytes);
  }
  request.sample_work = read_sample_work(settings, stored);
  // The device is held for the bubble as for its compute, so the loader and the network get the time that they
  // would. The judge parts the two again.
  const double bubble = settings.parsed("bubble", base::parse_share).value_or(0);
  if (bubble > 1000)
    throw base::UsageError(settings.all().at("bubble").origin +
                           ": the bubble must be 1000 times the compute at most");
  if (bubble > 0) stored["bubble_ratio"] = bubble;
  request.step_time *= 1 + bubble;
  if (request.sample_work)
    *request.sample_work = {request.sample_work->flops * (1 + bubble),
                            request.sample_work->bytes * (1 + bubble)};
}

std::optional<CheckpointRequest> read_checkpoint(const options::Settings& settings,
                                                 record::Attributes& stored) {
  const std::vector<std::string> writers{"all", "first", "each"};
  const auto size = settings.parsed("checkpoint-size", base::parse_size);
  const auto pause = settings.duration("checkpoint-pause");
  for (const char* other : {"checkpoint-every", "checkpoint-by", "checkpoint-dir"}) {
    if (!size && settings.has(other) && (!pause || std::string_view(other) == "checkpoint-dir"))
      throw base::UsageError(fmt::format("{} needs --checkpoint-size", settings.all().at(other).origin));
  }
  if (size.value_or(0) == 0 && !pause) return std::nullopt;
  const std::size_t by = settings.choice("checkpoint-by", writers).value_or(0);
  const auto [every, in_epochs] =
      settings
          .parsed("checkpoint-every",
                  [](const std::string& text) {
                    const std::size_t unit = text.ends_with("epochs") || text.ends_with("epoch")
                                                 ? text.rfind("epoch")
                                                 : std::string::npos;
                    return std::pair(base::parse_integer(base::trim(text.substr(0, unit)), 1, 1'000'000'000),
                                     unit != std::string::npos);
                  })
          .value_or(std::pair(1, true));
  const std::string folder = settings.text("checkpoint-dir").value_or("");
  data::check_location(folder);
  stored.insert({{"checkpoint_bytes", record::whole(size.value_or(0))},
                 {in_epochs ? "checkpoint_every_epochs" : "checkpoint_every_steps", every},
                 {"checkpoint_by", writers[by]},
                 {"checkpoint_dir", folder}});
  return CheckpointRequest{size.value_or(0), every,
                           in_epochs,        static_cast<CheckpointRequest::Writers>(by),
                           folder,           pause.value_or(base::Seconds(0))};
}

void to_own_pace(Loop& loop) {
  const double slower = loop.cpu_pace ? stages::slowdown(*loop.cpu_pace, stages::cpu_pace()) : 1;
  for (double* time : {&loop.epoch_cpu, &loop.step_cpu, &loop.sample_cpu.usual}) *time *= slower;
  for (PerRank::Own& own : loop.sample_cpu.own) own.value *= slower;
}

}  // namespace

std::optional<device::WorkAmount> read_sample_work(const options::Settings& settings,
                                                   record::Attributes& stored) {
  const auto flops = settings.parsed(kFlops, base::parse_amount);
  const auto bytes = settings.size(kDeviceBytes);
  if (!flops && !bytes) return std::nullopt;
  if (!flops || !bytes)
    throw base::UsageError(fmt::format("give both --{} and --{}, or neither", kFlops, kDeviceBytes));
  stored.insert({{"flops_per_sample", *flops}, {"device_bytes_per_sample", record::whole(*bytes)}});
  return device::WorkAmount{*flops, static_cast<double>(*bytes)};
}

Request read_request(session::Session& session, const options::Settings& given, DataUse use,
                     const std::optional<ImportedWorkload>& of_job) {
  record::Attributes& stored = session.record().settings;
  const options::Settings settings = with_workload(session.world(), given, stored, of_job);
  Request request;
  request.resolved = settings;
  request.prep =
      settings.parsed("prep", [](const std::string& name) { return stages::content_for(name), name; })
          .value_or("");
  request.python = settings.text("python").value_or(request.python);
  read_data(settings, request, stored);
  if (given.has("format")) request.format = request.spec.arrangement.format;
  // A count that is typed is meant for the files that are there, whatever the workload's are.
  if (given.has("samples-per-file") && !given.has("format") && !request.data.empty() && use == DataUse::read)
    request.spec.arrangement.format = &data::plain_files();
  const bool one_in_file = given.has("samples-per-file") && request.spec.arrangement.samples_per_file == 1;
  request.spec.arrangement.axis = one_in_file           ? data::Axis::whole
                                  : given.has("format") ? data::Axis::rows
                                                        : data::Axis::unknown;
  // A workload's own format gives way to a prep stage that reads other files.
  if (!given.has("format") && given.has("prep") &&
      request.spec.arrangement.format->holds != data::Format::Holds::files &&
      request.spec.content != stages::Content::bytes)
    request.spec.arrangement.format = &data::plain_files();
  read_step(settings, request, stored);
  request.checkpoint = read_checkpoint(settings, stored);
  request.read_threads = static_cast<int>(settings.integer("read-threads", 1, kMostThreads).value());
  request.prefetch = static_cast<std::size_t>(settings.integer("prefetch", 1, 1024).value());
  request.prep_threads = settings.integer("prep-threads", 1, kMostThreads);
  request.loop = read_loop(settings, stored);
  if (request.loop) {
    to_own_pace(*request.loop);
    request.prep_threads = request.read_threads = std::max(request.loop->workers, 1);
  }
  request.sample_size_is_known = of_job && request.spec_given && !given.has("samples-per-file");
  request.time = settings.duration("time");
  // The same files in the same order would be in a file server's cache from the last run.
  const auto fresh =
      static_cast<std::int64_t>(session.world().max(static_cast<double>(std::time(nullptr) % INT_MAX)));
  request.seed = static_cast<std::uint64_t>(settings.integer("seed", 0, INT_MAX).value_or(fresh));
  if (const auto least = settings.parsed("least-utilisation", base::parse_amount)) {
    if (*least > 1)
      throw base::UsageError(settings.all().at("least-utilisation").origin +
                             " must be a fraction, such as 0.9");
    stored["least_utilisation"] = *least;
  }
  stored.insert({{"workload", settings.text("workload").value()},
                 {"data", request.data},
                 {"read_threads", record::whole(request.read_threads)},
                 {"prefetch", record::whole(request.prefetch)},
                 {"seed", record::whole(request.seed)}});
  return request;
}

}  // namespace stallmap::workload
