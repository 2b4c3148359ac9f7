#include "io/data/unpacker.hpp"

#include <cmath>

namespace stallmap::data {

bool unpack_some(const Sample& packed, RankFiles* files, std::deque<Sample>& into) {
  Unpacked unpacked = packed.bundle->unpack();
  const double each =
      unpacked.stored_bytes / static_cast<double>(std::max<std::size_t>(unpacked.samples.size(), 1));
  const double share = packed.stored_size > 0 ? each / static_cast<double>(packed.stored_size) : 1;
  double due = 0.5;
  for (Payload& payload : unpacked.samples) {
    const auto stored = static_cast<base::Bytes>(due += each);
    due -= static_cast<double>(stored);
    into.push_back({.name = packed.name,
                    .memory = unpacked.memory,
                    .bytes = std::as_bytes(std::span(payload.bytes)),
                    .stored_size = stored,
                    .read_time = packed.read_time * share,
                    .more_images = std::move(payload.more_images)});
  }
  if (files != nullptr && !unpacked.samples.empty()) {
    files->unusable_in_a_row = 0;
    files->unpacked_samples += unpacked.samples.size();
    files->unpacked_from += static_cast<base::Bytes>(unpacked.stored_bytes);
  }
  if (files != nullptr && unpacked.flaw != nullptr) files->skip(packed.name, unpacked.flaw);
  return unpacked.last;
}

void Unpacker::add(Sample sample) {
  (sample.bundle ? packed_ : ready_.emplace_back()) = std::move(sample);
}

std::optional<Sample> Unpacker::next() {
  while (ready_.empty() && packed_.bundle) {
    const base::Stopwatch watch;
    if (unpack_some(packed_, files_, ready_)) packed_ = {};
    spent_ = {spent_.wall + watch.wall(), spent_.cpu + watch.cpu(),
              spent_.samples + static_cast<double>(ready_.size())};
  }
  if (ready_.empty()) return std::nullopt;
  Sample sample = std::move(ready_.front());
  ready_.pop_front();
  return sample;
}

}  // namespace stallmap::data
