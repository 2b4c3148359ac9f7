#pragma once

#include <string>

#include "io/data/format.hpp"
#include "stages/synthetic_sample.hpp"

namespace stallmap::workload {

/// A synthetic data set. Each file depends on nothing but this and its number, so any rank can write any.
struct DataSpec {
  data::Arrangement arrangement;
  stages::Content content = stages::Content::image;
  std::uint64_t files = 1;
  base::Bytes sample_size = stages::kSyntheticPhotoSize;
  base::Bytes size_deviation = 0;

  [[nodiscard]] std::uint64_t samples() const { return files * arrangement.samples_per_file; }
  /// About; a little more than the samples alone.
  [[nodiscard]] double file_bytes() const;
  /// A file that is smaller has been cut short. Where the size of a sample is not known in advance, this is
  /// loose.
  [[nodiscard]] base::Bytes least_bytes(std::uint64_t file) const;
  /// Relative to the set's folder. No subfolder gets over 4,096 files.
  [[nodiscard]] std::string file_name(std::uint64_t file) const;
  /// Hands the file to `write` in pieces, until that returns false. Returns whether it got to the end.
  bool make_file(std::uint64_t file, const std::function<bool(std::string_view)>& write) const;
  /// For the manifest.
  [[nodiscard]] std::string description() const;

  /// A few such files, enough for a run's scratch set.
  [[nodiscard]] DataSpec excerpt() const;
  /// Throws a UsageError if no such set can be made.
  void check() const;
};

}  // namespace stallmap::workload
