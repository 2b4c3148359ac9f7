#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "io/data/cold_reader.hpp"
#include "io/data/container.hpp"
#include "io/data/file_list.hpp"
#include "io/data/shuffle.hpp"
#include "record/skip_log.hpp"

namespace stallmap::data {

/// Which share of the files a rank gets.
struct Dealing {
  int rank = 0;
  int ranks = 1;
  std::uint64_t seed = 0;
};

/// A rank's view of the data set. Reading threads share it.
struct Shard : base::Immovable {
  /// Where a sample begins.
  struct Position {
    std::size_t file = 0;
    base::Bytes offset = 0;
  };

  Shard(std::string own_folder, std::shared_ptr<const FileList> list, Packing how, const Dealing& dealing,
        ReadMethod method, std::shared_ptr<record::SkipLog> log)
      : folder(std::move(own_folder)),
        files(std::move(list)),
        packing(how),
        order(files->size(), dealing.rank, dealing.ranks, dealing.seed),
        reader(method),
        skipped(std::move(log)) {}

  [[nodiscard]] std::string path(std::size_t file) const { return (folder + "/").append((*files)[file]); }
  /// Completes the phrase "waiting for ...".
  [[nodiscard]] std::string a_read() const { return "a read in " + folder; }

  /// A file that was left half-read, or else the next of the rank's share.
  Position next_position();
  /// So that the next probe goes on from here, and not with bytes that a server is caching.
  void park(Position position);
  /// Notes why a file, or the rest of it, is of no use. Throws a MeasurementError once it meets nothing else,
  /// so that no caller loops for ever.
  void skip(std::size_t file, const char* reason);

  std::string folder;
  std::shared_ptr<const FileList> files;
  Packing packing;
  ShardOrder order;
  ColdReader reader;
  std::shared_ptr<record::SkipLog> skipped;
  base::Bytes largest_chunk = 4 * base::kMiB;  ///< of a file with many samples
  std::atomic<std::size_t> unusable_in_a_row = 0;

 private:
  std::mutex mutex_;
  std::deque<Position> parked_;
};

}  // namespace stallmap::data
