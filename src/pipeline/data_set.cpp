#include "pipeline/data_set.hpp"

#include <fmt/core.h>

#include "core/packing.hpp"
#include "io/listing.hpp"
#include "prep/synthetic_photo.hpp"
#include "probe/sampling.hpp"

namespace stallmap::pipeline {
namespace {

[[noreturn]] void refuse_empty(const std::string& folder, const core::SkipLog& skipped) {
  std::string why = "is empty";
  if (const auto reasons = skipped.totals(); !reasons.empty()) {
    why = fmt::format("holds no usable files ({}: {})", reasons.front().example, reasons.front().reason);
  }
  throw core::UsageError(
      fmt::format("the data folder {} {}; give --data the folder that holds the samples, or leave "
                  "it out for synthetic ones",
                  folder, why));
}

std::string list_samples(const Request& request, core::Seconds time, core::SkipLog& skipped,
                         const core::Workers::StopFlag& stop) {
  const core::TimePoint end = core::now() + time;
  const io::Listing listing = io::list_tree(
      request.data, {.out_of_time = [&] { return stop || core::now() > end; }}, request.seed, skipped);
  if (listing.files.empty()) refuse_empty(request.data, skipped);
  const Samples samples = choose_samples(request.data, listing.files, request.prep, skipped);
  return core::pack(listing.complete) + core::pack(samples.mean_size) + core::pack_text(samples.prep) +
         core::pack_text(samples.files.packed());
}

void check_folder(world::World& world, const std::string& folder) {
  probe::off_main_thread(world, "the data folder", [folder](const auto& /*stop*/) {
    io::check_data_folder(folder);
    return true;
  });
}

/// Collective. Every rank throws the same UsageError, or none does.
DataSet share_listing(world::World& world, const Request& request, core::Seconds time) {
  DataSet data;
  data.folder = request.data;
  const std::string listed = world.on_root([&] {
    return probe::off_main_thread(
        world, "the listing of the data folder",
        [=, skipped = data.skipped](const auto& stop) { return list_samples(request, time, *skipped, stop); });
  });
  core::Unpacker fields(listed);
  data.complete = fields.take<bool>();
  data.samples.mean_size = fields.take<core::Bytes>();
  data.samples.prep = fields.take_text();
  data.samples.files = io::FileList(std::string(fields.take_text()));
  return data;
}

/// Collective. The value that the first rank of this rank's node gave.
std::string from_node_leader(world::World& world, bool leader, const std::string& value) {
  std::string entries;
  for (const std::string& entry :
       world.gather(leader ? core::pack_text(world.host()) + core::pack_text(value) : "")) {
    entries += entry;
  }
  entries = world.broadcast(entries);
  for (core::Unpacker fields(entries);;) {
    const bool own = fields.take_text() == world.host();
    const std::string_view found = fields.take_text();
    if (own) return std::string(found);
  }
}

}  // namespace

DataSet find_data_set(world::World& world, const Request& request, core::Seconds time) {
  check_folder(world, request.data);
  return share_listing(world, request, time);
}

std::string try_data_set(world::World& world, const Request& request, core::Seconds time, DataSet& data) {
  std::string problem;
  try {
    check_folder(world, request.data);
  } catch (const core::UsageError& error) {
    problem = error.what();
  }
  const std::vector<std::string> problems =
      world.gather(problem.empty() ? "" : "on " + world.host() + ", " + problem);
  const auto first =
      std::find_if(problems.begin(), problems.end(), [](const auto& text) { return !text.empty(); });
  problem = world.broadcast(first != problems.end() ? *first : "");
  try {
    if (problem.empty()) data = share_listing(world, request, time);
  } catch (const core::UsageError& error) {
    problem = error.what();
  }
  return problem;
}

DataSet describe_scratch_set(const Request& request) {
  DataSet data;
  data.synthetic = true;
  data.samples.prep = request.prep.empty() ? "image" : request.prep;
  data.samples.mean_size = prep::kSyntheticPhotoSize;
  for (std::size_t file = 0; file < kScratchFiles; ++file)
    data.samples.files.add(fmt::format("{:03}.jpg", file));
  return data;
}

DataSet write_scratch_set(world::World& world, const Request& request, const world::Placement& placement,
                          std::optional<io::ScratchFolder>& scratch) {
  DataSet data = describe_scratch_set(request);
  core::Bytes total = 0;
  if (placement.rank.local_rank == 0) {
    io::ScratchFolder& folder = scratch.emplace();
    for (std::size_t file = 0; file < kScratchFiles; ++file) {
      const std::string photo = prep::synthetic_photo(file);
      folder.add(std::string(data.samples.files[file]), photo);
      total += photo.size();
      world.keep_alive();
    }
  }
  data.samples.mean_size = static_cast<core::Bytes>(world.max(static_cast<double>(total))) / kScratchFiles;
  data.folder = from_node_leader(world, scratch.has_value(), scratch ? scratch->path() : "");
  return data;
}

core::Table gather_skipped(world::World& world, const DataSet& data) {
  const std::size_t most_named = std::max<std::size_t>(16, 65536 / static_cast<std::size_t>(world.size()));
  const core::Table all = world.gather(core::to_table(data.skipped->itemised(most_named)));
  core::SkipLog merged;
  if (world.is_root()) merged.merge(core::from_table<core::SkippedRow>(all));
  return core::to_table(merged.totals());
}

}  // namespace stallmap::pipeline
