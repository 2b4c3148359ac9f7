#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "io/data/unpacker.hpp"

namespace stallmap::stages {

/// Samples in memory, on which prep is measured without storage.
struct Held {
  std::vector<data::Sample> samples{};
  /// If the samples came in bundles, those, in their order. They are then unpacked again and again.
  std::vector<data::Sample> bundles{};
  std::shared_ptr<const data::FileList> names{};

  /// Keeps a copy, since the buffer that it was read into may be far larger.
  void add(const data::Sample& sample);
};

/// One thread's way round the held samples.
class HeldReader {
 public:
  /// Threads that share `turn` take different samples.
  HeldReader(const Held& held, std::atomic<std::size_t>& turn) : held_(&held), turn_(&turn) {}
  /// It lasts until the next call.
  const data::Sample& next();
  /// Whether nearly all of that time went on unpacking the first samples.
  [[nodiscard]] bool has_hardly_begun(base::Seconds time) const {
    return given_ < std::min(unpacker_.spent().samples, 256.0) && unpacker_.spent().wall > 0.9 * time;
  }
  /// What to add to the time so far, for each sample to have its fair part of the unpacking. Most of a bundle's
  /// work can come before its first sample, so this goes on to the bundle's end, for two seconds at most.
  data::Unpacker::Spent correction();

 private:
  const Held* held_;
  std::atomic<std::size_t>* turn_;
  std::size_t next_bundle_ = 0;
  double given_ = 0;
  std::shared_ptr<data::Bundle> bundle_;
  data::Unpacker unpacker_{nullptr};
  std::optional<data::Sample> sample_;
};

}  // namespace stallmap::stages
