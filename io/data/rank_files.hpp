#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "io/data/format.hpp"
#include "io/data/shuffle.hpp"
#include "io/data/source.hpp"

namespace stallmap::data {

/// Which share of the files a rank gets.
struct Dealing {
  int rank = 0;
  int ranks = 1;
  std::uint64_t seed = 0;
};

/// A rank's view of the data set. Reading threads share it.
struct RankFiles : base::Immovable {
  /// Where a sample begins.
  struct Position {
    std::size_t file = 0;
    std::uint64_t place = 0;  ///< see SampleCursor
    std::uint64_t seed = 0;   ///< of the order within the file
  };

  RankFiles(std::shared_ptr<Source> where, std::shared_ptr<const FileList> names, Arrangement how,
            const Dealing& dealing, std::shared_ptr<record::SkipLog> log)
      : source(std::move(where)),
        list(std::move(names)),
        arrangement(how),
        order(list->size(), dealing.rank, dealing.ranks, dealing.seed),
        skipped(std::move(log)),
        next_seed_(dealing.seed + (static_cast<std::uint64_t>(dealing.rank) << 32U)) {}

  [[nodiscard]] std::string_view name(std::size_t file) const { return (*list)[file]; }
  /// Completes the phrase "waiting for ...".
  [[nodiscard]] std::string a_read() const { return "a read in " + source->location(); }

  /// A file that was left half-read, or else the next of the rank's share.
  Position next_position();
  /// So that the next probe goes on from here, and not with bytes that a server is caching.
  void park(Position position);
  /// Notes why a file, or the rest of it, is of no use. Throws a MeasurementError once it meets nothing else,
  /// so that no caller loops for ever.
  void skip(std::string_view file, const char* reason);

  std::shared_ptr<Source> source;
  std::shared_ptr<const FileList> list;
  Arrangement arrangement;
  FileOrder order;
  std::shared_ptr<record::SkipLog> skipped;
  std::shared_ptr<BufferPool> pool = std::make_shared<BufferPool>();
  base::Bytes largest_chunk = 4 * base::kMiB;  ///< of a file with many samples
  std::atomic<std::size_t> unusable_in_a_row = 0;
  std::atomic<std::uint64_t> unpacked_samples = 0;
  std::atomic<base::Bytes> unpacked_from = 0;

 private:
  std::atomic<std::uint64_t> next_seed_;
  std::mutex mutex_;
  std::deque<Position> parked_;
};

}  // namespace stallmap::data
