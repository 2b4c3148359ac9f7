#pragma once

#include <memory>
#include <optional>
#include <span>

#include "io/data/rank_files.hpp"

namespace stallmap::data {

/// A sample, or a bundle of them.
struct Sample {
  std::string_view name;  ///< of its file, in the rank's list
  std::shared_ptr<const void> memory;
  std::span<const std::byte> bytes;
  base::Bytes stored_size = 0;                  ///< with its headers and labels
  base::Seconds read_time{};                    ///< its part of the reads that brought it
  std::vector<std::string_view> more_images{};  ///< in `memory` too
  std::shared_ptr<Bundle> bundle{};             ///< in place of `bytes`
  double count = 1;                             ///< estimated, if a bundle does not say
};

/// One thread's reader of a rank's samples, from any source and in any format. Make it on that thread.
class SampleStream : base::Immovable {
 public:
  explicit SampleStream(std::shared_ptr<RankFiles> files)
      : files_(std::move(files)), window_(*files_->source, files_->pool, files_->largest_chunk) {}
  ~SampleStream();

  /// Nothing if a file ended or was of no use, or if `stop` was set in the middle of a sample.
  std::optional<Sample> next(const base::Workers::StopFlag& stop);
  /// Goes on with the start of that file, whatever the rank's share is. Its order is the same on every rank.
  void open(std::size_t file) { open({.file = file}, {}, true); }
  /// The same, to ask the cursor about it.
  SampleCursor& look_at(std::size_t file);
  [[nodiscard]] bool in_a_file() const { return cursor_ != nullptr; }
  /// Of the file that was opened last.
  [[nodiscard]] base::Bytes file_size() const { return file_size_; }
  [[nodiscard]] const ReadCost& cost() const { return window_.cost(); }
  /// As SourceReader::delivered_bytes().
  std::optional<base::Bytes> delivered_bytes() { return window_.delivered_bytes(); }

 private:
  void open(RankFiles::Position position, const base::Workers::StopFlag& stop, bool to_read);
  void close();
  Sample take(Parsed parsed);

  std::shared_ptr<RankFiles> files_;
  FileWindow window_;
  std::unique_ptr<SampleCursor> cursor_;
  RankFiles::Position position_;
  base::Bytes file_size_ = 0;
  base::Seconds charged_{};  ///< of the cost, to samples
  base::Bytes charged_bytes_ = 0;
};

}  // namespace stallmap::data
