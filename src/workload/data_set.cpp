#include "workload/data_set.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "io/data/manifest.hpp"
#include "io/data/s3/bucket.hpp"
#include "io/data/s3/location.hpp"
#include "record/packing.hpp"
#include "session/sampling.hpp"
#include "stages/synthetic_sample.hpp"
#include "workload/judge.hpp"
#include "workload/request.hpp"

namespace stallmap::workload {
namespace {

/// What rank 0 found in the data folder, for the other ranks.
std::string pack_listing(const Samples& samples, bool complete) {
  data::Arrangement arrangement = samples.arrangement;
  const auto format =
      std::ranges::find(data::formats(), std::exchange(arrangement.format, nullptr)) - data::formats().begin();
  return record::pack(arrangement) + record::pack(format) +
         record::pack(std::array{samples.mean_size, samples.payload_size, samples.bundle_size,
                                 samples.file_size, samples.in_shards}) +
         record::pack(std::array{complete, samples.counted, samples.guess.largest}) +
         record::pack_text(samples.prep) + record::pack_text(samples.guess.premise) +
         record::pack_text(samples.guess.cure) + record::pack_text(samples.files->joined());
}

void unpack_listing(std::string_view bytes, DataSet& data) {
  record::Unpacker parts(bytes);
  Samples& samples = data.samples;
  samples.arrangement = parts.take<data::Arrangement>();
  samples.arrangement.format = data::formats()[parts.take<std::size_t>()];
  for (std::uint64_t* number : {&samples.mean_size, &samples.payload_size, &samples.bundle_size,
                                &samples.file_size, &samples.in_shards})
    *number = parts.take<std::uint64_t>();
  for (bool* flag : {&data.complete, &samples.counted, &samples.guess.largest}) *flag = parts.take<bool>();
  for (std::string* text : {&samples.prep, &samples.guess.premise, &samples.guess.cure})
    *text = parts.take_text();
  samples.files = std::make_shared<data::FileList>(std::string(parts.take_text()));
}

struct NodeFolder : record::ByName {
  std::string host;
  std::string folder;

  static constexpr const char* kDescription = "Where a node's scratch data set is";
  static std::vector<record::Field<NodeFolder>> fields() {
    return {{"host", "", "The node", &NodeFolder::host}, {"folder", "", "Its folder", &NodeFolder::folder}};
  }
};

[[noreturn]] void refuse_empty(const std::string& folder, const record::SkipLog& skipped) {
  std::string why = "is empty";
  if (const auto reasons = skipped.totals(); !reasons.empty()) {
    why = fmt::format("holds no usable files ({}: {})", reasons.front().example, reasons.front().reason);
  }
  throw base::UsageError(
      fmt::format("the data folder {} {}; give --data the folder that holds the samples, or leave "
                  "it out for synthetic ones",
                  folder, why));
}

std::uint64_t number_in(const data::Manifest& manifest, const char* name) {
  return std::max<std::uint64_t>(std::strtoull(manifest.value(name).c_str(), nullptr, 10), 1);
}

/// A set that stallmap wrote says how its files are cut, and what they hold.
Request as_written(Request request, const data::Manifest& manifest) {
  const auto format = std::ranges::find(data::formats(), manifest.value("format"), &data::Format::name);
  if (format == data::formats().end()) return request;
  if (request.format == nullptr) request.format = *format;
  request.spec.arrangement = {
      .samples_per_file = *format == &data::plain_files() ? number_in(manifest, "samples-per-file") : 1,
      .axis = data::Axis::rows,
      .sequence_bytes = number_in(manifest, "sample-size")};
  if (request.prep.empty() && manifest.value("content") == stages::suffix_for(stages::Content::zstd))
    request.prep = "zstd";
  if (request.prep.empty() && manifest.value("content") == stages::suffix_for(stages::Content::volume))
    request.prep = "volume";
  return request;
}

std::string list_samples(const Request& request, base::Seconds time, record::SkipLog& skipped,
                         const base::Workers::StopFlag& stop) {
  const base::TimePoint end = base::now() + time;
  const std::shared_ptr<data::Source> source = data::open_source(request.data, request.reading);
  // DLIO keeps its evaluation files beside those for training.
  const bool split = request.spec_given && source->has("train");
  const data::Listing listing = source->list(
      {.held_out = split ? "valid/" : "", .out_of_time = [&] { return stop || base::now() > end; }},
      request.seed, skipped);
  if (listing.files.empty()) refuse_empty(request.data, skipped);
  const std::optional<data::Manifest> manifest = data::read_manifest(*source);
  Samples samples = choose_samples(
      source, listing.files, manifest ? as_written(request, *manifest) : request, skipped,
      std::clamp<base::Seconds>(end - base::now(), std::chrono::milliseconds(50), std::chrono::seconds(10)));
  if (manifest) {
    samples.arrangement.samples_per_file = number_in(*manifest, "samples-per-file");
    samples.in_shards = 0;
    samples.counted = true;
    if (samples.arrangement.format->as_stored() && manifest->value("content") == "bin" &&
        manifest->value("sample-size-stdev") == "0" && samples.mean_size < number_in(*manifest, "sample-size"))
      throw base::UsageError(fmt::format(
          "files of the data set in {} have been cut short; run the same stallmap dataset command again",
          request.data));
    if (const std::uint64_t written = number_in(*manifest, "files");
        listing.complete && samples.files->size() < written)
      throw base::UsageError(fmt::format(
          "the data set in {} has only {} of its {}; run the same stallmap dataset command again", request.data,
          base::format_number(static_cast<double>(samples.files->size())), base::counted(written, "file")));
  }
  return pack_listing(samples, listing.complete);
}

void check_folder(world::World& world, const std::string& folder) {
  session::off_main_thread(world, "the data folder " + folder, [folder](const auto& /*stop*/) {
    data::open_source(folder)->check();
    return true;
  });
}

/// Collective. Every rank throws the same UsageError, or none does.
DataSet share_listing(world::World& world, const Request& request, base::Seconds time) {
  DataSet data;
  data.folder = request.data;
  const auto list = [=, skipped = data.skipped](const auto& stop) {
    return list_samples(request, time, *skipped, stop);
  };
  unpack_listing(
      world.on_root([&] { return session::off_main_thread(world, "the listing of " + request.data, list); }),
      data);
  return data;
}

/// Collective. The scratch folder of this rank's node, which one of its ranks has made.
std::string folder_of_node(world::World& world, const std::optional<data::ScratchFolder>& scratch) {
  std::vector<NodeFolder> own;
  if (scratch) own.push_back({.host = world.host(), .folder = scratch->path()});
  const std::vector<NodeFolder> all =
      record::unpack_rows<NodeFolder>(world.broadcast(record::pack_rows(world.gather(record::to_table(own)))));
  const auto found = std::ranges::find(all, world.host(), &NodeFolder::host);
  return all.at(static_cast<std::size_t>(found - all.begin())).folder;
}

/// Collective. Returns why the folder cannot be used, and then leaves `data` alone.
std::string try_data_set(world::World& world, const Request& request, base::Seconds time, DataSet& data) {
  std::string problem;
  try {
    check_folder(world, request.data);
  } catch (const base::UsageError& error) {
    problem = error.what();
  }
  const std::vector<std::string> problems =
      world.gather(problem.empty() ? "" : "on " + world.host() + ", " + problem);
  const auto first =
      std::find_if(problems.begin(), problems.end(), [](const auto& text) { return !text.empty(); });
  problem = world.broadcast(first != problems.end() ? *first : "");
  try {
    if (problem.empty()) data = share_listing(world, request, time);
  } catch (const base::UsageError& error) {
    problem = error.what();
  }
  return problem;
}

DataSet describe_scratch_set(const Request& request) {
  DataSet data;
  data.synthetic = true;
  const DataSpec spec = request.spec.excerpt();
  data.samples.prep = !request.prep.empty()                    ? request.prep
                      : spec.content == stages::Content::image ? "image"
                                                               : "none";
  data.samples.mean_size = data.samples.payload_size = spec.sample_size;
  data.samples.arrangement = {.format = spec.arrangement.format,
                              .samples_per_file = spec.arrangement.samples_per_file,
                              .axis = data::Axis::rows,
                              .sequence_bytes = spec.sample_size};
  const auto files = std::make_shared<data::FileList>();
  for (std::size_t file = 0; file < spec.files; ++file) files->add(spec.file_name(file));
  data.samples.files = files;
  return data;
}

DataSet write_scratch_set(world::World& world, const Request& request, const world::Placement& placement,
                          std::optional<data::ScratchFolder>& scratch) {
  DataSet data = describe_scratch_set(request);
  const DataSpec spec = request.spec.excerpt();
  spec.check();
  base::Bytes total = 0;
  if (placement.rank.local_rank == 0) {
    data::ScratchFolder& folder = scratch.emplace();
    for (std::size_t file = 0; file < spec.files; ++file) {
      std::string bytes;
      spec.make_file(file, [&](std::string_view piece) {
        bytes += piece;
        return true;
      });
      folder.add(spec.file_name(file), bytes);
      total += bytes.size();
      world.keep_alive();
    }
  }
  data.samples.mean_size = static_cast<base::Bytes>(world.max(static_cast<double>(total))) / spec.samples();
  if (spec.arrangement.format->as_stored()) data.samples.payload_size = data.samples.mean_size;
  data.folder = folder_of_node(world, scratch);
  return data;
}

/// Completes the arrangement, and records what the samples are.
void settle(DataSet& data, bool sizes_known, record::Attributes& settings) {
  Samples& samples = data.samples;
  samples.arrangement.sample_bytes = std::max<base::Bytes>(samples.mean_size, 1);
  samples.arrangement.pickled = samples.arrangement.shards() && samples.prep.starts_with("python:");
  settings["prep"] = samples.prep;
  if (!sizes_known) return;
  settings["sample_bytes"] = record::whole(samples.mean_size);
  if (!samples.arrangement.format->as_stored())
    settings["unpacked_sample_bytes"] = record::whole(samples.payload_size);
  if (samples.guess.premise.empty()) return;
  settings.insert({{"sample_guess", samples.guess.premise},
                   {"sample_guess_cure", samples.guess.cure},
                   {"sample_guess_is_largest", record::whole(samples.guess.largest)}});
}

}  // namespace

base::Seconds part_of_time(const world::World& world, const Request& request, double share) {
  return std::min(request.time.value_or(kUsualTime) * share, world.timeout() / 2);
}

DataSet obtain_data_set(session::Session& session, const Request& request, const world::Placement& placement,
                        std::optional<data::ScratchFolder>& scratch) {
  world::World& world = session.world();
  DataSet data;
  if (request.data.empty()) {
    session.prepare("writing a scratch data set",
                    [&] { data = write_scratch_set(world, request, placement, scratch); });
  } else {
    world.agree("listing the data", [&] {
      check_folder(world, request.data);
      data = share_listing(world, request, part_of_time(world, request, 0.1));
    });
  }
  settle(data, true, session.record().settings);
  return data;
}

DataSet dry_run_data_set(session::Session& session, const Request& request, std::string& problem) {
  DataSet data = describe_scratch_set(request);
  const DataSpec scratch = request.spec.excerpt();
  record::Attributes& settings = session.record().settings;
  settings["scratch_bytes_per_node"] =
      request.data.empty() ? static_cast<std::int64_t>(scratch.samples() * scratch.sample_size) : 0;
  if (!request.data.empty())
    problem = try_data_set(session.world(), request, part_of_time(session.world(), request, 0.1), data);
  settle(data, problem.empty() || request.spec_given, settings);
  return data;
}

std::shared_ptr<data::RankFiles> open_rank_files(const world::World& world, const Request& request,
                                                 const DataSet& data) {
  auto files = std::make_shared<data::RankFiles>(
      data::open_source(data.folder, request.reading), data.samples.files, data.samples.arrangement,
      data::Dealing{.rank = world.rank(), .ranks = world.size(), .seed = request.seed}, data.skipped);
  // A chunk that outlasted the queue would be a stall of our own making.
  files->largest_chunk = std::clamp(request.prefetch * request.batch_size * data.samples.mean_size,
                                    256 * base::kKiB, 4 * base::kMiB);
  // But each request to a store has its latency.
  if (data::in_object_store(data.folder)) files->largest_chunk = data::kObjectPart;
  return files;
}

void store_data_set(session::Session& session, const DataSet& data) {
  world::World& world = session.world();
  const std::size_t most_named = std::max<std::size_t>(16, 65536 / static_cast<std::size_t>(world.size()));
  const record::Table all = world.gather(record::to_table(data.skipped->itemised(most_named)));
  record::SkipLog merged;
  if (world.is_root()) merged.merge(record::from_table<record::SkippedRow>(all));
  if (!data.synthetic) {
    // The files that are there count, and not those that the workload describes.
    record::Attributes& settings = session.record().settings;
    settings["format"] = data.samples.arrangement.format->name;
    settings["samples"] = record::whole(data.samples.count());
    settings["samples_counted"] = record::whole(data.samples.counted && data.complete);
    settings["files"] = record::whole(data.samples.files->size());
    settings["samples_per_file"] = record::whole(data.samples.arrangement.samples_per_file);
  }
  const std::string storage =
      data.folder.empty() ? "" : data::open_source(data.folder)->storage_of((*data.samples.files)[0]);
  session.store(
      kDataProbe,
      {"files",
       {{"folder", data.folder},
        {"file_system", storage},
        {"format", data.samples.arrangement.format->name},
        {"files", record::whole(data.samples.files->size())},
        {"samples", record::whole(data.samples.count())},
        {"at_random", record::whole(data.samples.arrangement.format->order == data::Format::Order::random)},
        {"counted", record::whole(data.samples.counted)},
        {"bytes", record::whole(data.samples.file_size * data.samples.files->size())},
        {"complete", record::whole(data.complete)},
        {"synthetic", record::whole(data.synthetic)}},
       {{"skipped", record::to_table(merged.totals())}}});
}

}  // namespace stallmap::workload
