#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "io/shard.hpp"

namespace stallmap::io {

struct FetchedFile {
  std::string_view name;  ///< in the shard's list
  FileData data;
  core::Seconds wall{};
  core::Seconds cpu{};
  core::Seconds awaited{};  ///< how long its taker found the queue empty
};

/// The bounded queue between the reading threads and the prep threads.
class ReadAhead {
 public:
  /// It holds up to `capacity` files or 1 GiB, whichever comes first.
  ReadAhead(std::shared_ptr<Shard> shard, std::size_t capacity)
      : shard_(std::move(shard)), capacity_(capacity) {}

  /// The body of a reading thread.
  void fill(const core::Workers::StopFlag& stop);
  /// Blocks until there is a file, or returns nothing once `stop` is set.
  std::optional<FetchedFile> take(const core::Workers::StopFlag& stop);

  [[nodiscard]] const ReadLedger& ledger() const { return ledger_; }

 private:
  std::shared_ptr<Shard> shard_;
  std::size_t capacity_;
  ReadLedger ledger_;
  std::mutex mutex_;
  std::condition_variable_any has_room_;
  std::condition_variable_any has_file_;
  std::deque<FetchedFile> queue_;
  core::Bytes queued_bytes_ = 0;
};

}  // namespace stallmap::io
