#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/data/unpacker.hpp"
#include "workload/sample_choice.hpp"

namespace stallmap::workload {
namespace {

/// Whether a row is short, and has the name of a picture, a sound or a film.
bool names_a_file(std::span<const std::byte> bytes) {
  if (bytes.size() > 2048) return false;
  const std::string text = base::lower_case({reinterpret_cast<const char*>(bytes.data()), bytes.size()}) + '"';
  constexpr std::array kEnds{".jpg\"", ".jpeg\"", ".png\"", ".webp\"", ".wav\"", ".flac\"", ".mp3\"", ".mp4\""};
  return std::ranges::any_of(kEnds, [&](const char* end) { return text.find(end) != std::string::npos; });
}

struct Seen {
  static constexpr double kLookedAt = 64;
  double names = 0;  ///< among the first kLookedAt
  double samples = 0;
  double images = 0;
  double stored_bytes = 0;
  double payload_bytes = 0;
  base::Bytes largest_bundle = 0;

  /// Reads on in the open file until `enough`, which is asked once there is a sample. Returns whether it got to
  /// the end.
  bool read(data::SampleStream& stream, data::RankFiles& files, const std::function<bool()>& enough,
            const base::Workers::StopFlag& stop) {
    data::Unpacker unpacker(&files);
    for (const double before = samples; !stop && (samples == before || !enough());) {
      if (const std::optional<data::Sample> sample = unpacker.next()) {
        ++samples;
        names += samples <= kLookedAt && names_a_file(sample->bytes) ? 1 : 0;
        images += stages::looks_like_image(sample->bytes) ? 1 : 0;
        stored_bytes += static_cast<double>(sample->stored_size);
        payload_bytes += static_cast<double>(sample->bytes.size());
      } else if (!stream.in_a_file()) {
        return true;
      } else if (std::optional<data::Sample> read = stream.next(stop)) {
        if (read->bundle) largest_bundle = std::max(largest_bundle, read->stored_size);
        unpacker.add(std::move(*read));
      }
    }
    return false;
  }
};

/// Whole files, whose samples have been counted.
struct Census {
  std::atomic<std::uint64_t> next = 0;
  std::atomic<std::uint64_t> files = 0;
  std::atomic<std::uint64_t> samples = 0;
  std::atomic<std::uint64_t> bytes = 0;  ///< of those that have any
};

/// By their headers, or else by reading them through.
void count_files(const std::shared_ptr<data::RankFiles>& files, Census& census,
                 const base::Workers::StopFlag& stop) {
  data::SampleStream stream(files);
  for (std::uint64_t turn = 0; !stop && (turn = census.next++) < files->list->size();) {
    std::optional<std::uint64_t> count =
        stream.look_at(data::shuffled(turn, files->list->size(), 0)).count(stop);
    if (Seen seen; !count && seen.read(
                                 stream, *files, [] { return false; }, stop))
      count = seen.samples;
    if (!count) return;
    census.samples += *count;
    census.bytes += *count > 0 ? stream.file_size() : 0;
    ++census.files;
  }
}

std::shared_ptr<Census> take_census(const std::shared_ptr<data::RankFiles>& files, base::Seconds time) {
  auto census = std::make_shared<Census>();
  base::Workers counters(static_cast<int>(std::min<std::size_t>(files->list->size(), 8)),
                         [=](int /*index*/, const auto& stop) { count_files(files, *census, stop); });
  // Where it cannot end in time, a part of the time gives as good an estimate.
  counters.await(time / 4);
  if (census->files == 0 || 4 * census->files >= files->list->size()) counters.await(0.75 * time);
  counters.request_stop();
  while (!counters.finished()) counters.await(std::chrono::milliseconds(100));
  return census;
}

}  // namespace

void measure_shards(const std::shared_ptr<data::Source>& source, Samples& shards, base::Seconds time) {
  constexpr base::Seconds kFirstLook = std::chrono::milliseconds(300);
  const data::Format& format = *shards.arrangement.format;
  const auto flaws = std::make_shared<record::SkipLog>();
  const auto view = [&] {
    return std::make_shared<data::RankFiles>(source, shards.files, shards.arrangement, data::Dealing{}, flaws);
  };
  const auto tried = view();
  tried->largest_chunk = 256 * base::kKiB;
  data::SampleStream stream(tried);
  const base::Stopwatch watch;
  const auto files = static_cast<double>(shards.files->size());
  Seen seen;
  double file_bytes = 0;
  double looked_at = 0;

  for (std::size_t i = 0;
       i < std::min<std::size_t>(shards.files->size(), 16) && (seen.samples == 0 || watch.wall() < kFirstLook);
       ++i) {
    const std::size_t file = data::shuffled(i, shards.files->size(), 0);
    const Seen before = seen;
    stream.open(file);
    seen.read(stream, *tried,
              [&] {
                return seen.stored_bytes > before.stored_bytes + base::kMiB ||
                       watch.wall() > (seen.samples < 16 ? 6 : 2) * kFirstLook;
              },
              {});
    if (seen.samples == before.samples) continue;
    file_bytes += static_cast<double>(stream.file_size());
    ++looked_at;
  }
  if (seen.samples == 0) {
    const record::SkippedRow flaw = flaws->totals().at(0);
    throw base::UsageError(fmt::format("the shards tried in {} hold no samples ({} is {})", source->location(),
                                       flaw.example, flaw.reason));
  }
  double each = seen.stored_bytes / seen.samples;
  shards.file_size = static_cast<base::Bytes>(file_bytes / looked_at);
  double per_file = static_cast<double>(shards.file_size) /
                    (format.order == data::Format::Order::random ? seen.payload_bytes / seen.samples : each);

  // Reading a large set through would only fill the server's cache.
  const bool is_small =
      files * static_cast<double>(shards.file_size) < 256.0 * base::kMiB &&
      files * static_cast<double>(shards.file_size) / seen.stored_bytes * watch.wall() < 4 * time;
  const auto census = format.states_count || is_small ? take_census(view(), time) : std::make_shared<Census>();
  shards.counted = census->files == shards.files->size() && census->samples > 0;
  if (census->samples > 0) {
    per_file = static_cast<double>(census->samples) / static_cast<double>(census->files);
    shards.file_size = census->bytes / census->files;
    if (format.bundles && format.order != data::Format::Order::random)
      each = static_cast<double>(census->bytes) / static_cast<double>(census->samples);
  }
  shards.arrangement.samples_per_file = static_cast<std::uint64_t>(std::clamp(std::round(per_file), 1.0, 1e15));
  shards.in_shards =
      shards.counted ? census->samples.load() : shards.files->size() * shards.arrangement.samples_per_file;
  shards.mean_size = std::max<base::Bytes>(static_cast<base::Bytes>(each), 1);
  shards.payload_size =
      format.as_stored()
          ? shards.mean_size
          : std::max<base::Bytes>(static_cast<base::Bytes>(seen.payload_bytes / seen.samples), 1);
  shards.bundle_size = seen.largest_bundle;
  if (2 * seen.names > std::min(seen.samples, Seen::kLookedAt))
    shards.guess = {"the job reads only these rows and not the files that they name",
                    "If it reads those, give --data their folder."};
  if (shards.prep.empty()) shards.prep = seen.images > seen.samples / 2 ? "image" : "none";
}

}  // namespace stallmap::workload
