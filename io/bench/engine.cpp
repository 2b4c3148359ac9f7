#include "io/bench/engine.hpp"

#include <fmt/format.h>

#include <cstring>

namespace stallmap::bench {

void Task::fail(int code, base::Bytes offset) const {
  if (code == 0)
    throw base::MeasurementError(
        fmt::format("{} ended at byte {}, before the transfer did; did something shorten it?", path, offset));
  const char* hint = code == EINVAL && request.direct
                         ? "; direct I/O needs -t to be a multiple of the device's block size, such as 4K"
                         : "";
  throw base::MeasurementError(fmt::format("cannot {} {} at byte {}: {}{}", writes ? "write" : "read", path,
                                           offset, base::errno_text(code), hint));
}

void Cursor::aim(std::uint64_t count, base::Seconds least, std::optional<base::Seconds> most) {
  const Clock::time_point now = Clock::now();
  if (turn_ == 0) start_ = now;
  count_ = count;
  earliest_end_ = now + std::chrono::duration_cast<Clock::duration>(least);
  latest_end_ = most ? now + std::chrono::duration_cast<Clock::duration>(*most) : Clock::time_point::max();
}

std::optional<base::Bytes> Cursor::next(Clock::time_point now) {
  std::uint64_t turn = turn_.load(std::memory_order_relaxed);
  do {
    const bool enough = turn >= count_ && now >= earliest_end_;
    if (enough || (now >= latest_end_ && turn > 0) || in_pass_ == 0 || stopped_.load(std::memory_order_relaxed))
      return std::nullopt;
  } while (!turn_.compare_exchange_weak(turn, turn + 1, std::memory_order_relaxed));
  if (on_transfer) on_transfer();
  if (turn < in_pass_) return extent_.offset(turn);
  if (turn % in_pass_ == 0) between_passes_();
  return extent_.offset(turn % in_pass_);
}

TransferBuffers::TransferBuffers(const Task& task, std::size_t count)
    : task_(&task),
      stride_(base::round_up(task.request.transfer, base::page_size())),
      memory_(count * stride_),
      expected_(task.checks ? task.request.transfer : 0) {
  fill_pattern(expected_, task.owner, task.request.signature);
  // A reader's buffers are touched too, and must not begin with the data that is expected.
  for (std::size_t place = 0; place < count; ++place)
    fill_pattern({at(place), task.request.transfer}, task.owner,
                 task.request.signature + (task.writes ? 0 : 1));
}

void TransferBuffers::compare(std::byte* data, base::Bytes offset) const {
  if (std::memcmp(data, expected_.data(), expected_.size()) != 0) {
    const auto place = std::mismatch(expected_.begin(), expected_.end(), data).first - expected_.begin();
    throw base::MeasurementError(fmt::format(
        "wrong data in {} at byte {}; a file from another run needs that run's -G, -t, -b and number of ranks",
        task_->path, offset + static_cast<base::Bytes>(place)));
  }
  *data = ~*data;
}

}  // namespace stallmap::bench
