#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/data/bundle.hpp"
#include "io/data/file_window.hpp"

namespace stallmap::data {

/// A sample is held whole in memory, and so is a bundle.
inline constexpr base::Bytes kLargestSample = base::kGiB;

/// What a file holds at a reader's place.
struct Parsed {
  enum class Kind { sample, needs_more, end, cut_off, damaged, too_large, large_group, labels };
  Kind kind = Kind::end;
  /// The sample's whole extent, with its headers and labels; or how many bytes are needed to go on.
  base::Bytes size = 0;
  Payload payload{};
  std::shared_ptr<const void> memory{};  ///< keeps the payload alive
  base::Bytes ahead = 0;                 ///< what has been read for the samples after it
  bool last = false;                     ///< whether it is known that no sample follows
  std::shared_ptr<Bundle> bundle{};      ///< in place of a payload
  std::optional<std::uint64_t> in_bundle{};
};

/// For a read that gave less than was asked for.
inline Parsed fell_short(const base::Workers::StopFlag& stop) {
  return {.kind = stop ? Parsed::Kind::needs_more : Parsed::Kind::cut_off};
}

/// What a sample is, in a file of arrays.
enum class Axis { unknown, rows, whole };

/// How a file's samples are told apart, where its format leaves that open.
struct Division {
  Axis axis = Axis::unknown;
  /// What had to be assumed, to follow "if", and how the user can say better.
  std::string guess{};
  std::string cure{};
};

/// Goes through the samples of one open file, and reads whatever ranges it needs for that.
class SampleCursor : base::Immovable {
 public:
  virtual ~SampleCursor() = default;
  /// `needs_more` only if `stop` was set. It may then be called again.
  virtual Parsed next(const base::Workers::StopFlag& stop) = 0;
  /// Where another cursor would go on from, in the format's own terms. It is 0 until the first sample.
  [[nodiscard]] virtual std::uint64_t place() const = 0;
  /// How many the file holds, if its headers say so. It reads only those.
  virtual std::optional<std::uint64_t> count(const base::Workers::StopFlag& /*stop*/) { return std::nullopt; }
  /// After count().
  [[nodiscard]] virtual Division division() const { return {}; }
};

/// Makes one file. Each call gives the bytes to append.
class SampleWriter : base::Immovable {
 public:
  virtual ~SampleWriter() = default;
  virtual std::string add(std::string_view name, std::string sample) = 0;
  virtual std::string finish() { return {}; }
};

/// A file whose format is to be told. Other ranges, such as a footer, can be had from the source.
struct Glance {
  static constexpr std::size_t kStart = 512;

  const Source* source = nullptr;
  std::string_view name;
  base::Bytes size = 0;
  std::string start;
  std::string unpacked{};  ///< the start of what gzip or zstd has packed, if either has

  /// `start` is empty if it cannot be read.
  static Glance at(const Source& source, std::string_view name);
};

struct Opening;

/// A way to store samples in files. A file of any format but plain_files() is a shard.
struct Format {
  enum class Order {
    forward,     ///< from any sample on
    from_start,  ///< one compressed stream
    indexed,     ///< by what a footer says
    random,      ///< a sample's stored size is then all that had to be read for it
  };
  enum class Holds { files, text, arrays };

  const char* name;
  base::Bytes framing;  ///< about what it adds to each sample
  bool (*recognises)(const Glance& file);
  /// The window outlives the cursor. Both throw a UsageError if this build lacks the format's library.
  std::unique_ptr<SampleCursor> (*open)(FileWindow& file, const Opening& opening);
  std::unique_ptr<SampleWriter> (*writer)(std::uint64_t samples);
  Order order = Order::forward;
  Holds holds = Holds::files;
  bool states_count = false;
  bool bundles = false;
  bool written_in_memory = false;

  /// Whether a sample takes about as many bytes from storage as it has.
  [[nodiscard]] bool as_stored() const { return !bundles && order != Order::random; }
};

const Format& plain_files();
const Format& tar_format();
const Format& tfrecord_format();
const Format& jsonl_format();
const Format& parquet_format();
const Format& arrow_format();
const Format& hdf5_format();
const Format& npy_format();
const Format& npz_format();
const Format& tokens_format();
/// tar, TFRecord and JSONL, under gzip and under zstd.
std::span<const Format> compressed_formats();

/// plain_files() is the first. A file is of the first that recognises it.
std::span<const Format* const> formats();

/// How samples lie in the files of a data set.
struct Arrangement {
  const Format* format = &plain_files();
  /// Plain files are cut into this many equal parts. For shards it is only an estimate.
  std::uint64_t samples_per_file = 1;
  Axis axis = Axis::unknown;
  /// Of a sample in a file of tokens: its bytes, or else its tokens. 0 if the workload does not say.
  base::Bytes sequence_bytes = 0;
  std::uint64_t sequence_tokens = 0;
  /// The mean stored size, by which the samples of a bundle are estimated if it does not state them.
  base::Bytes sample_bytes = 1;
  /// Whether a payload is to be the whole sample, for Python's pickle.loads().
  bool pickled = false;

  [[nodiscard]] bool shards() const { return format != &plain_files(); }
  [[nodiscard]] bool whole_files() const { return !shards() && samples_per_file == 1; }
};

struct Opening {
  Arrangement arrangement{};
  std::uint64_t place = 0;
  std::uint64_t seed = 0;  ///< of a random order
  const Source* source = nullptr;
  std::string_view name{};
};

}  // namespace stallmap::data
