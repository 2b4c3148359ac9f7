#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/data/sample_stream.hpp"
#include "workload/sample_choice.hpp"

namespace stallmap::workload {
namespace {

std::optional<data::Container> container_of(const data::FileList& listed,
                                            const std::vector<std::size_t>& candidates,
                                            const std::string& folder) {
  std::map<data::Container, double> bytes;
  std::map<data::Container, int> files;
  std::string compressed;
  for (std::size_t i = 0; i < std::min<std::size_t>(candidates.size(), 16); ++i) {
    const std::string name(listed[candidates[data::shuffled(i, candidates.size(), 0)]]);
    const std::string path = (folder + "/").append(name);
    const std::string start = base::read_start(path, 512).value_or("");
    if (start.empty()) continue;
    const data::Container container = data::looks_like_tar(start)        ? data::Container::tar
                                      : data::looks_like_tfrecord(start) ? data::Container::tfrecord
                                                                         : data::Container::files;
    std::error_code gone;
    const std::uintmax_t size = std::filesystem::file_size(path, gone);
    bytes[container] += gone ? 0 : static_cast<double>(size);
    ++files[container];
    const std::string lower = base::lower_case(name);
    const bool named_a_shard = lower.find(".tar") != std::string::npos ||
                               lower.find(".tfrec") != std::string::npos || lower.ends_with(".tgz");
    if (named_a_shard && container == data::Container::files &&
        (start.starts_with("\x1f\x8b") || start.starts_with("\x28\xb5\x2f\xfd")))
      compressed = name;
  }
  if (files.size() == 1 && !compressed.empty() && files.contains(data::Container::files)) {
    throw base::UsageError(
        fmt::format("{}/{} is a compressed shard, whose samples stallmap cannot tell apart; give --format "
                    "files, with --samples-per-file if you know it",
                    folder, compressed));
  }
  // The archive that plain files came from does not make them shards, nor does an index beside each shard
  // unmake them.
  for (const data::Container container : {data::Container::tar, data::Container::tfrecord}) {
    if (3 * files[container] >= files[data::Container::files] &&
        bytes[container] > 2 * bytes[data::Container::files])
      return container;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Samples> choose_shards(const data::FileList& listed, const std::vector<std::size_t>& candidates,
                                     const Request& request, record::SkipLog& skipped) {
  if (request.container == data::Container::files) return std::nullopt;
  const std::optional<data::Container> container = container_of(listed, candidates, request.data);
  if (request.container && request.container != container)
    throw base::UsageError(fmt::format("the data folder {} holds no {} shards; leave out --format",
                                       request.data, name_of(*request.container)));
  if (!container) return std::nullopt;

  const auto files = std::make_shared<data::FileList>();
  for (std::size_t file = 0; file < listed.size(); ++file) {
    if (std::binary_search(candidates.begin(), candidates.end(), file)) {
      files->add(listed[file]);
    } else {
      skipped.add("labels or notes", listed[file]);
    }
  }
  const auto shard =
      std::make_shared<data::Shard>(request.data, files, data::Packing{*container}, data::Dealing{},
                                    request.read_method, std::make_shared<record::SkipLog>());
  shard->largest_chunk = 256 * base::kKiB;
  data::SampleStream stream(shard);
  double samples = 0;
  double images = 0;
  double bytes = 0;
  double file_bytes = 0;
  double shards = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(files->size(), 16) &&
                          (samples == 0 || stream.cost().whole_time < std::chrono::milliseconds(300));
       ++i) {
    const std::size_t file = data::shuffled(i, files->size(), 0);
    stream.open(file);
    const double before = samples;
    for (const base::Bytes limit = stream.cost().bytes + base::kMiB;
         stream.in_a_file() && stream.cost().bytes < limit;) {
      const std::optional<data::Sample> sample = stream.next({});
      if (!sample) break;
      ++samples;
      images += stages::looks_like_image(sample->bytes) ? 1 : 0;
      bytes += static_cast<double>(sample->stored_size);
    }
    if (samples == before) continue;
    ++shards;
    file_bytes += static_cast<double>(std::filesystem::file_size(shard->path(file)));
  }
  if (samples == 0) {
    const record::SkippedRow flaw = shard->skipped->totals().at(0);
    throw base::UsageError(fmt::format("the shards tried in {} hold no samples ({} is {})", request.data,
                                       flaw.example, flaw.reason));
  }
  const auto per_file =
      static_cast<std::uint64_t>(std::max(std::round(file_bytes / shards / (bytes / samples)), 1.0));
  return Samples{files,
                 {*container, per_file},
                 !request.prep.empty()  ? request.prep
                 : images > samples / 2 ? "image"
                                        : "none",
                 static_cast<base::Bytes>(bytes / samples)};
}

}  // namespace stallmap::workload
