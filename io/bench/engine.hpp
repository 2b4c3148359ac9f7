#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/aligned_buffer.hpp"
#include "base/error.hpp"
#include "base/workers.hpp"
#include "io/bench/file_layout.hpp"
#include "io/bench/tally.hpp"
#include "io/data/s3/new_object.hpp"

namespace stallmap::bench {

/// One rank's pass over one extent.
struct Task {
  BenchRequest request;
  std::string path;
  int owner = 0;
  bool writes = false;
  bool checks = false;
  std::shared_ptr<data::NewObject> object{};  ///< that it writes, in an object store

  /// Throws an error that names the file, the offset and the likely cause. `code` is errno, or 0 at the file's
  /// end.
  [[noreturn]] void fail(int code, base::Bytes offset) const;
};

/// Hands out a rank's transfers to its threads, and knows when they are to stop.
class Cursor {
 public:
  using Clock = Tally::Clock;

  /// A pass has `in_pass` transfers, and then the extent begins again.
  Cursor(Extent extent, std::uint64_t in_pass, std::function<void()> between_passes)
      : extent_(extent), in_pass_(in_pass), between_passes_(std::move(between_passes)) {}

  /// From now on it hands out transfers until `count` are done and `least` has passed, but not after `most`.
  void aim(std::uint64_t count, base::Seconds least, std::optional<base::Seconds> most);
  void stop() { stopped_ = true; }
  /// The next transfer's offset, at the time `now`.
  std::optional<base::Bytes> next(Clock::time_point now);

  [[nodiscard]] std::uint64_t handed_out() const { return turn_; }
  [[nodiscard]] Clock::time_point start() const { return start_; }
  /// Called for each transfer.
  std::function<void()> on_transfer;

 private:
  Extent extent_;
  std::uint64_t in_pass_;
  std::function<void()> between_passes_;
  std::atomic<std::uint64_t> turn_ = 0;
  std::atomic<bool> stopped_ = false;
  std::uint64_t count_ = 0;
  Clock::time_point start_;
  Clock::time_point earliest_end_;
  Clock::time_point latest_end_;
};

/// A way to move data to and from one file. Its calls block, and each thread has a lane of its own.
class Engine : base::Immovable {
 public:
  virtual ~Engine() = default;
  virtual void open() = 0;
  /// Transfers until the cursor has no more.
  virtual void run(int lane, Cursor& cursor, Tally& tally) = 0;
  /// With an fsync first, if the task asks for one.
  virtual void close() = 0;
  /// Once it is closed: the way that the data took.
  [[nodiscard]] virtual std::string path_taken() const = 0;
  virtual data::RequestCounts take_requests() { return {}; }
};

// Each sets up its buffers, and touches no file yet.
std::unique_ptr<Engine> make_posix_engine(const Task& task);
/// Throws a UsageError if the kernel forbids it.
std::unique_ptr<Engine> make_uring_engine(const Task& task);
/// Only for the main thread.
std::unique_ptr<Engine> make_mpi_engine(const Task& task);
/// On the calling thread's GPU.
std::unique_ptr<Engine> make_cufile_engine(const Task& task);

/// A transfer is one request.
std::unique_ptr<Engine> make_s3_engine(const Task& task);

/// For engines: the buffers of a task's transfers, which hold its pattern, and the check of what was read.
class TransferBuffers {
 public:
  TransferBuffers(const Task& task, std::size_t count);
  [[nodiscard]] std::byte* at(std::size_t place) const { return memory_.data() + place * stride_; }
  /// Throws if the task checks and the buffer is wrong. Then spoils it, so that a read that does nothing shows.
  void check(std::size_t place, base::Bytes offset) const {
    if (task_->checks) compare(at(place), offset);
  }

 private:
  void compare(std::byte* data, base::Bytes offset) const;

  const Task* task_;
  base::Bytes stride_;
  base::AlignedBuffer memory_;
  std::vector<std::byte> expected_;
};

/// For engines with one transfer at a time. move(offset, done) continues a transfer of which `done` bytes are
/// moved, and returns as pread does. finish(offset) follows each.
template <class Move, class Finish>
void run_one_by_one(const Task& task, Cursor& cursor, Tally& tally, const Move& move, const Finish& finish) {
  auto now = Cursor::Clock::now();
  while (const std::optional<base::Bytes> offset = cursor.next(now)) {
    for (base::Bytes done = 0; done < task.request.transfer;) {
      const ssize_t moved = move(*offset + done, done);
      if (moved == 0 || (moved < 0 && errno != EINTR)) task.fail(moved == 0 ? 0 : errno, *offset + done);
      if (moved > 0) done += static_cast<base::Bytes>(moved);
    }
    finish(*offset);
    const auto before = std::exchange(now, Cursor::Clock::now());
    tally.add(now - before, now - cursor.start());
  }
}

}  // namespace stallmap::bench
