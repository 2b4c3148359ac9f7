#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/data/sample_stream.hpp"
#include "workload/sample_choice.hpp"

namespace stallmap::workload {
namespace {

constexpr std::size_t kMostGlances = 16;

using Formats = std::span<const data::Format* const>;

/// Of a file that no format has recognised.
bool is_packed_shard(const data::Glance& file) {
  const std::string name = base::lower_case(file.name);
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  const bool named = has(".tar") || has(".tfrec") || has(".jsonl") || has("-of-0") || name.ends_with(".tgz");
  constexpr std::array kPacked{"\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zXZ",
                               "BZh",      "\x04\x22\x4d\x18", "PK\x03\x04"};
  return (named || name.ends_with(".zip")) &&
         std::ranges::any_of(kPacked, [&](const char* mark) { return file.start.starts_with(mark); });
}

const data::Format* format_of(const data::Glance& file, Formats formats, const data::Format* wanted) {
  // Tokens have no mark, and lines of JSON can have any name.
  if (wanted == &data::tokens_format() || (wanted == &data::jsonl_format() && file.start.starts_with('{')))
    return wanted;
  if (wanted != nullptr && wanted->recognises(file)) return wanted;
  const auto known =
      std::ranges::find_if(formats, [&](const data::Format* one) { return one->recognises(file); });
  return known != formats.end() ? *known : &data::plain_files();
}

struct Tally {
  double bytes = 0;
  int files = 0;
  std::size_t largest = 0;  ///< its place in the listing
  base::Bytes largest_size = 0;
  std::set<std::string> suffixes;
};

/// Null if they are plain files.
const data::Format* shard_format(const data::Source& source, Formats formats, const data::FileList& listed,
                                 const std::vector<std::size_t>& candidates, const data::Format* wanted,
                                 Tally& found) {
  const data::Format* plain = &data::plain_files();
  std::map<const data::Format*, Tally> tallies;
  std::string packed;
  for (std::size_t i = 0; i < std::min(candidates.size(), kMostGlances); ++i) {
    const std::size_t place = candidates[data::shuffled(i, candidates.size(), 0)];
    const data::Glance file = data::Glance::at(source, listed[place]);
    if (file.start.empty()) continue;
    const data::Format* format = format_of(file, formats, wanted);
    Tally& tally = tallies[format];
    tally.bytes += static_cast<double>(file.size);
    ++tally.files;
    tally.suffixes.insert(suffix_of(file.name));
    if (file.size > tally.largest_size)
      std::tie(tally.largest, tally.largest_size) = std::pair(place, file.size);
    if (format == plain && is_packed_shard(file)) packed = file.name;
  }
  if (tallies.size() == 1 && !packed.empty()) {
    throw base::UsageError(
        fmt::format("{} is a compressed shard, and stallmap unpacks only tar, TFRecord and JSONL under gzip or "
                    "zstd; give --format "
                    "files, with --samples-per-file if you know it",
                    source.path(packed)));
  }
  const Tally others = tallies[plain];
  tallies.erase(plain);
  if (tallies.empty()) return nullptr;
  const auto& [format, tally] = *std::ranges::max_element(
      tallies, {}, [&](const auto& entry) { return std::pair(entry.first == wanted, entry.second.bytes); });
  found = tally;
  // The archive that plain files came from does not make them shards, nor does an index beside each shard
  // unmake them.
  return format == wanted || (3 * tally.files >= others.files && tally.bytes > 2 * others.bytes) ? format
                                                                                                 : nullptr;
}

/// Leaves out the files of another kind that lie among the shards, as far as their suffixes tell.
std::shared_ptr<data::FileList> shards_among(const data::Source& source, const data::FileList& listed,
                                             const std::vector<std::size_t>& candidates, Formats formats,
                                             const data::Format* format, const Tally& seen) {
  std::map<std::string, bool> fits;
  for (const std::string& suffix : seen.suffixes) fits[suffix] = true;
  auto files = std::make_shared<data::FileList>();
  for (const std::size_t file : candidates) {
    const auto [entry, is_new] = fits.emplace(suffix_of(listed[file]), true);
    if (is_new && fits.size() <= seen.suffixes.size() + kMostGlances)
      entry->second = format_of(data::Glance::at(source, listed[file]), formats,
                                format == &data::tokens_format() ? nullptr : format) == format;
    if (entry->second) files->add(listed[file]);
  }
  return files;
}

data::Division division_of(const std::shared_ptr<data::Source>& source, std::string_view name,
                           const data::Arrangement& arrangement) {
  const auto one = std::make_shared<data::FileList>();
  one->add(name);
  data::SampleStream stream(std::make_shared<data::RankFiles>(source, one, arrangement, data::Dealing{},
                                                              std::make_shared<record::SkipLog>()));
  data::SampleCursor& cursor = stream.look_at(0);
  cursor.count({});
  return cursor.division();
}

}  // namespace

std::optional<Samples> choose_shards(const std::shared_ptr<data::Source>& source, Formats formats,
                                     const data::FileList& listed, const std::vector<std::size_t>& candidates,
                                     const Request& request) {
  if (request.format == &data::plain_files()) return std::nullopt;
  Tally seen;
  const data::Format* format = shard_format(*source, formats, listed, candidates, request.format, seen);
  if (request.format != nullptr && request.format != format)
    throw base::UsageError(fmt::format("the data folder {} holds no {} shards; leave out --format",
                                       source->location(), request.format->name));
  if (format == nullptr) return std::nullopt;

  Samples shards{.files = shards_among(*source, listed, candidates, formats, format, seen),
                 .arrangement = request.spec.arrangement,
                 .prep = request.prep};
  data::Arrangement& arrangement = shards.arrangement;
  arrangement.format = format;
  if (format->holds == data::Format::Holds::arrays) {
    const data::Division division = division_of(source, listed[seen.largest], arrangement);
    arrangement.axis = division.axis;
    shards.guess = {division.guess, division.cure, division.axis == data::Axis::whole};
  }
  return shards;
}

}  // namespace stallmap::workload
