#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "io/data/read_ledger.hpp"

namespace stallmap::data {

struct FetchedSample : Sample {
  base::Seconds cpu{};
  base::Seconds awaited{};    ///< how long its taker found the queue empty
  base::Seconds unpacking{};  ///< how long its taker unpacked, or waited for others who did
};

/// The bounded queue between the reading threads and the prep threads.
class ReadAhead {
 public:
  /// It holds up to `capacity` samples or 1 GiB, whichever comes first. However many samples a bundle has,
  /// there is room for one from each reader, and for one more than the `takers`.
  ReadAhead(std::shared_ptr<RankFiles> files, std::size_t capacity, std::size_t takers = 1)
      : files_(std::move(files)), capacity_(capacity), takers_(takers) {}

  /// The body of a reading thread.
  void fill(const base::Workers::StopFlag& stop);
  /// Blocks until there is a sample, and then moves up to `most` into `taken`. Returns false once `stop` is
  /// set.
  bool take(std::size_t most, std::vector<FetchedSample>& taken, const base::Workers::StopFlag& stop);

  [[nodiscard]] FetchRow reads(int rank) const { return ledger_.row(rank, *files_); }

 private:
  struct Packed {
    FetchedSample sample;
    std::thread::id reader;
    bool busy = false;
  };

  [[nodiscard]] bool has_room_for(const std::vector<FetchedSample>& run) const;
  /// Unpacks a little of the first bundle that is free. There must be one.
  void unpack(std::unique_lock<std::mutex>& lock);
  [[nodiscard]] std::list<Packed>::iterator free_bundle();

  std::shared_ptr<RankFiles> files_;
  std::size_t capacity_;
  std::size_t takers_;
  ReadLedger ledger_;
  std::mutex mutex_;
  std::condition_variable_any has_room_;
  std::condition_variable_any has_sample_;
  std::deque<FetchedSample> queue_;
  std::list<Packed> packed_;
  double packed_samples_ = 0;
  base::Bytes queued_bytes_ = 0;
};

/// Waking another thread costs more than a small cached sample does. So samples that take next to no time
/// change hands in runs, which take no longer than this.
inline constexpr base::Seconds kLongestRun = std::chrono::microseconds(200);

}  // namespace stallmap::data
