#include "workload/data_set.hpp"

#include <fmt/format.h>

#include "io/data/manifest.hpp"
#include "record/packing.hpp"
#include "session/sampling.hpp"
#include "stages/synthetic_sample.hpp"
#include "workload/judge.hpp"
#include "workload/request.hpp"

namespace stallmap::workload {
namespace {

/// What rank 0 found in the data folder.
struct Listed : record::ByName {
  std::int64_t complete = 0;
  std::int64_t mean_size = 0;
  std::int64_t format = 0;
  std::int64_t samples_per_file = 0;
  std::string prep;
  std::string names;

  static constexpr const char* kDescription = "The samples of a data set";
  static std::vector<record::Field<Listed>> fields() {
    return {{"complete", "", "Whether the list is the whole tree", &Listed::complete},
            {"mean_size", "bytes", "Of a sample", &Listed::mean_size},
            {"format", "", "Its place among the formats", &Listed::format},
            {"samples_per_file", "count", "Samples in a file", &Listed::samples_per_file},
            {"prep", "", "The prep stage", &Listed::prep},
            {"names", "", "The files, as FileList joins them", &Listed::names}};
  }
};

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
  request.spec.arrangement = {
      .samples_per_file = manifest.value("format") == "files" ? number_in(manifest, "samples-per-file") : 1};
  if (request.prep.empty() && manifest.value("content") == stages::suffix_for(stages::Content::zstd))
    request.prep = "zstd";
  if (request.prep.empty() && manifest.value("content") == stages::suffix_for(stages::Content::volume))
    request.prep = "volume";
  return request;
}

Listed list_samples(const Request& request, base::Seconds time, record::SkipLog& skipped,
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
  Samples samples =
      choose_samples(source, listing.files, manifest ? as_written(request, *manifest) : request, skipped);
  if (manifest) {
    samples.arrangement.samples_per_file = number_in(*manifest, "samples-per-file");
    if (manifest->value("content") == "bin" && manifest->value("sample-size-stdev") == "0" &&
        samples.mean_size < number_in(*manifest, "sample-size"))
      throw base::UsageError(fmt::format(
          "files of the data set in {} have been cut short; run the same stallmap dataset command again",
          request.data));
    if (const std::uint64_t written = number_in(*manifest, "files");
        listing.complete && samples.files->size() < written)
      throw base::UsageError(fmt::format(
          "the data set in {} has only {} of its {} files; run the same stallmap dataset command again",
          request.data, samples.files->size(), written));
  }
  return {.complete = record::whole(listing.complete),
          .mean_size = record::whole(samples.mean_size),
          .format = std::ranges::find(data::formats(), samples.arrangement.format) - data::formats().begin(),
          .samples_per_file = record::whole(samples.arrangement.samples_per_file),
          .prep = samples.prep,
          .names = samples.files->joined()};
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
    return record::pack_rows(std::vector{list_samples(request, time, *skipped, stop)});
  };
  Listed listed = std::move(record::unpack_rows<Listed>(world.on_root([&] {
                              return session::off_main_thread(world, "the listing of " + request.data, list);
                            })).at(0));
  data.complete = listed.complete != 0;
  data.samples = {.files = std::make_shared<data::FileList>(std::move(listed.names)),
                  .arrangement = {.format = data::formats()[static_cast<std::size_t>(listed.format)],
                                  .samples_per_file = static_cast<std::uint64_t>(listed.samples_per_file)},
                  .prep = listed.prep,
                  .mean_size = static_cast<base::Bytes>(listed.mean_size)};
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
  data.samples.mean_size = spec.sample_size;
  data.samples.arrangement = spec.arrangement;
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
  data.folder = folder_of_node(world, scratch);
  return data;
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
  session.record().settings["prep"] = data.samples.prep;
  session.record().settings["sample_bytes"] = static_cast<std::int64_t>(data.samples.mean_size);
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
  settings["prep"] = data.samples.prep;
  if (problem.empty() || request.spec_given)
    settings["sample_bytes"] = static_cast<std::int64_t>(data.samples.mean_size);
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
    settings["files"] = record::whole(data.samples.files->size());
    settings["samples_per_file"] = record::whole(data.samples.arrangement.samples_per_file);
  }
  const std::string storage =
      data.folder.empty() ? "" : data::open_source(data.folder)->storage_of((*data.samples.files)[0]);
  session.store(kDataProbe, {"files",
                             {{"folder", data.folder},
                              {"file_system", storage},
                              {"format", data.samples.arrangement.format->name},
                              {"files", record::whole(data.samples.files->size())},
                              {"samples", record::whole(data.samples.count())},
                              {"complete", record::whole(data.complete)},
                              {"synthetic", record::whole(data.synthetic)}},
                             {{"skipped", record::to_table(merged.totals())}}});
}

}  // namespace stallmap::workload
