#include "stages/held.hpp"

namespace stallmap::stages {

void Held::add(const data::Sample& sample) {
  const auto copies =
      std::make_shared<std::vector<std::string>>(sample.more_images.begin(), sample.more_images.end());
  copies->emplace_back(reinterpret_cast<const char*>(sample.bytes.data()), sample.bytes.size());
  samples.push_back({.name = sample.name,
                     .memory = copies,
                     .bytes = std::as_bytes(std::span(copies->back())),
                     .stored_size = sample.stored_size,
                     .more_images = {copies->begin(), copies->end() - 1}});
}

const data::Sample& HeldReader::next() {
  if (held_->bundles.empty()) return held_->samples[(*turn_)++ % held_->samples.size()];
  while (!(sample_ = unpacker_.next())) {
    data::Sample packed = held_->bundles[next_bundle_++ % held_->bundles.size()];
    packed.bundle = bundle_ = packed.bundle->again(bundle_.get());
    unpacker_.add(std::move(packed));
  }
  ++given_;
  return *sample_;
}

data::Unpacker::Spent HeldReader::correction() {
  const data::Unpacker::Spent before = unpacker_.spent();
  for (const base::TimePoint end = base::now() + std::chrono::seconds(2);
       unpacker_.next() && base::now() < end;) {
  }
  const data::Unpacker::Spent& all = unpacker_.spent();
  const double share = given_ / std::max(all.samples, 1.0);
  return {all.wall * share - before.wall, all.cpu * share - before.cpu};
}

}  // namespace stallmap::stages
