#include "workload/data_set.hpp"

#include <fmt/format.h>

#include "io/data/cache_proof.hpp"
#include "io/data/listing.hpp"
#include "io/data/manifest.hpp"
#include "record/packing.hpp"
#include "session/sampling.hpp"
#include "stages/synthetic_sample.hpp"
#include "workload/judge.hpp"
#include "workload/request.hpp"

namespace stallmap::workload {
namespace {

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
  request.spec.packing = {data::Container::files,
                          manifest.value("format") == "files" ? number_in(manifest, "samples-per-file") : 1};
  if (request.prep.empty() && manifest.value("content") == stages::suffix_for(stages::Content::zstd))
    request.prep = "zstd";
  if (request.prep.empty() && manifest.value("content") == stages::suffix_for(stages::Content::volume))
    request.prep = "volume";
  return request;
}

std::string list_samples(const Request& request, base::Seconds time, record::SkipLog& skipped,
                         const base::Workers::StopFlag& stop) {
  const base::TimePoint end = base::now() + time;
  // DLIO keeps its evaluation files beside those for training.
  const bool split = request.spec_given && ::access((request.data + "/train").c_str(), F_OK) == 0;
  const data::Listing listing = data::list_tree(
      request.data,
      {.held_out = split ? "valid/" : "", .out_of_time = [&] { return stop || base::now() > end; }},
      request.seed, skipped);
  if (listing.files.empty()) refuse_empty(request.data, skipped);
  const std::optional<data::Manifest> manifest = data::read_manifest(request.data);
  Samples samples = choose_samples(listing.files, manifest ? as_written(request, *manifest) : request, skipped);
  if (manifest) {
    samples.packing.samples_per_file = number_in(*manifest, "samples-per-file");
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
  return record::pack(listing.complete) + record::pack(samples.mean_size) + record::pack(samples.packing) +
         record::pack_text(samples.prep) + samples.files->packed();
}

void check_folder(world::World& world, const std::string& folder) {
  session::off_main_thread(world, "the data folder " + folder, [folder](const auto& /*stop*/) {
    data::check_data_folder(folder);
    return true;
  });
}

/// Collective. Every rank throws the same UsageError, or none does.
DataSet share_listing(world::World& world, const Request& request, base::Seconds time) {
  DataSet data;
  data.folder = request.data;
  std::string listed = world.on_root([&] {
    return session::off_main_thread(
        world, "the listing of " + request.data,
        [=, skipped = data.skipped](const auto& stop) { return list_samples(request, time, *skipped, stop); });
  });
  record::Unpacker fields(listed);
  data.complete = fields.take<bool>();
  data.samples.mean_size = fields.take<base::Bytes>();
  data.samples.packing = fields.take<data::Packing>();
  data.samples.prep = fields.take_text();
  // The names are not copied, since there may be many.
  listed.erase(0, sizeof(bool) + sizeof(base::Bytes) + sizeof(data::Packing) +
                      record::pack_text(data.samples.prep).size());
  data.samples.files = std::make_shared<data::FileList>(std::move(listed));
  return data;
}

/// Collective. The value that the first rank of this rank's node gave.
std::string from_node_leader(world::World& world, bool leader, const std::string& value) {
  std::string entries;
  for (const std::string& entry :
       world.gather(leader ? record::pack_text(world.host()) + record::pack_text(value) : "")) {
    entries += entry;
  }
  entries = world.broadcast(entries);
  for (record::Unpacker fields(entries);;) {
    const bool own = fields.take_text() == world.host();
    const std::string_view found = fields.take_text();
    if (own) return std::string(found);
  }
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
  data.samples.packing = spec.packing;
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
  data.folder = from_node_leader(world, scratch.has_value(), scratch ? scratch->path() : "");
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

std::shared_ptr<data::Shard> open_shard(const world::World& world, const Request& request,
                                        const DataSet& data) {
  auto shard = std::make_shared<data::Shard>(data.folder, data.samples.files, data.samples.packing,
                                             data::Dealing{world.rank(), world.size(), request.seed},
                                             request.read_method, data.skipped);
  // A chunk that outlasted the queue would be a stall of our own making.
  shard->largest_chunk = std::clamp(request.prefetch * request.batch_size * data.samples.mean_size,
                                    256 * base::kKiB, 4 * base::kMiB);
  return shard;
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
    settings["format"] = name_of(data.samples.packing.container);
    settings["files"] = record::whole(data.samples.files->size());
    settings["samples_per_file"] = record::whole(data.samples.packing.samples_per_file);
  }
  const std::string first_file = data.folder + "/" + std::string((*data.samples.files)[0]);
  session.store(kDataProbe, {"files",
                             {{"folder", data.folder},
                              {"file_system", data.folder.empty() ? "" : data::file_system_of(first_file).name},
                              {"format", name_of(data.samples.packing.container)},
                              {"files", record::whole(data.samples.files->size())},
                              {"samples", record::whole(data.samples.count())},
                              {"complete", record::whole(data.complete)},
                              {"synthetic", record::whole(data.synthetic)}},
                             {{"skipped", record::to_table(merged.totals())}}});
}

}  // namespace stallmap::workload
