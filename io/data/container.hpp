#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

// Files that hold many samples.
namespace stallmap::data {

enum class Container { files, tar, tfrecord };

inline constexpr std::array kContainerNames{"files", "tar", "tfrecord"};

inline std::string name_of(Container container) {
  return kContainerNames.at(static_cast<std::size_t>(container));
}

/// How samples lie in the files of a data set.
struct Packing {
  Container container = Container::files;
  /// Plain files are cut into this many equal parts. For shards it is only an estimate.
  std::uint64_t samples_per_file = 1;

  [[nodiscard]] bool whole_files() const { return container == Container::files && samples_per_file == 1; }
};

/// What the bytes at a reader's position hold.
struct Parsed {
  enum class Kind { sample, needs_more, end, cut_off, damaged };
  Kind kind = Kind::end;
  /// The sample's whole extent, with its headers and labels; or how many bytes are needed to go on.
  base::Bytes size = 0;
  std::string_view payload{};

  /// For a parser that needs `wanted` bytes where the file has `left`.
  static Parsed short_of(base::Bytes wanted, base::Bytes left) {
    return {wanted > left ? Kind::cut_off : Kind::needs_more, wanted};
  }
};

// The parsers take what is in memory from the reader's position on, and how many bytes the file has `left` from
// there. They copy nothing and keep no state, which lets a reader use direct I/O and resume in mid-file;
// libarchive allows neither.

/// As in WebDataset, neighbouring members whose names agree up to the first dot are one sample. Its payload is
/// its first image, or else its largest member.
Parsed parse_tar(std::string_view bytes, base::Bytes left);
/// The payload is the largest value of a tf.train.Example, or else the whole record.
Parsed parse_tfrecord(std::string_view bytes, base::Bytes left);

/// These need a file's first 512 bytes.
bool looks_like_tar(std::string_view start);
bool looks_like_tfrecord(std::string_view start);

/// Each gives the bytes to append to a shard.
std::string tar_member(std::string_view name, std::string_view content);
std::string tar_end();
std::string tfrecord_example(std::string_view image);

}  // namespace stallmap::data
