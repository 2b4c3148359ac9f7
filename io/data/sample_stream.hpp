#pragma once

#include <memory>
#include <optional>
#include <span>

#include "io/data/shard.hpp"

namespace stallmap::data {

struct Sample {
  std::string_view name;  ///< of its file, in the shard's list
  std::shared_ptr<base::AlignedBuffer> buffer;
  std::span<const std::byte> bytes;
  base::Bytes stored_size = 0;  ///< with its headers and labels
  base::Seconds read_time{};    ///< its part of the reads that brought it
};

/// One thread's reader of a rank's samples. Files of many samples are streamed in order, with no index.
class SampleStream : base::Immovable {
 public:
  explicit SampleStream(std::shared_ptr<Shard> shard) : shard_(std::move(shard)) {}
  ~SampleStream();

  /// Nothing if a file ended or was of no use, or if `stop` was set in the middle of a sample.
  std::optional<Sample> next(const base::Workers::StopFlag& stop);
  /// Goes on with the start of that file, whatever the rank's share is.
  void open(std::size_t file) { open(Shard::Position{file, 0}); }
  [[nodiscard]] bool in_a_file() const { return file_.has_value(); }
  [[nodiscard]] const ReadCost& cost() const { return cost_; }

 private:
  void open(Shard::Position position);
  [[nodiscard]] Parsed parse() const;
  /// Reads on until `wanted` bytes from the position are in memory, unless it is stopped.
  void extend(base::Bytes wanted, const base::Workers::StopFlag& stop);
  Sample take(const Parsed& parsed);

  std::shared_ptr<Shard> shard_;
  ReadCost cost_;
  std::optional<ColdFile> file_;
  Shard::Position position_;
  std::shared_ptr<base::AlignedBuffer> buffer_;
  base::Bytes buffer_begin_ = 0;  ///< the part of the file that it holds
  base::Bytes buffer_end_ = 0;
  base::Bytes chunk_ = 64 * base::kKiB;
  base::Seconds charged_{};  ///< of the cost, to samples
};

}  // namespace stallmap::data
