#include "io/read_ahead.hpp"

namespace stallmap::io {

void ReadAhead::fill(const core::Workers::StopFlag& stop) {
  ReadLedger::Entry entry(ledger_);
  core::CpuLaps cpu;
  while (!stop) {
    const std::size_t file = shard_->order.next();
    const core::TimePoint began = core::now();
    std::optional<FileData> data = shard_->read(file, stop);
    if (!data) continue;
    entry.add(*data);
    FetchedFile fetched{shard_->files[file], std::move(*data), core::now() - began, cpu.lap()};

    std::unique_lock lock(mutex_);
    const auto room = [&] { return queue_.size() < capacity_ && queued_bytes_ < kLargestSample; };
    if (!core::wait_unless_stopped(has_room_, lock, stop, room)) return;
    queued_bytes_ += fetched.data.bytes_read;
    queue_.push_back(std::move(fetched));
    lock.unlock();
    has_file_.notify_one();
  }
}

std::optional<FetchedFile> ReadAhead::take(const core::Workers::StopFlag& stop) {
  std::unique_lock lock(mutex_);
  const bool empty = queue_.empty();
  const core::TimePoint asked = core::now();
  if (!core::wait_unless_stopped(has_file_, lock, stop, [&] { return !queue_.empty(); })) return std::nullopt;
  FetchedFile fetched = std::move(queue_.front());
  queue_.pop_front();
  if (empty) fetched.awaited = core::now() - asked;
  queued_bytes_ -= fetched.data.bytes_read;
  lock.unlock();
  has_room_.notify_one();
  return fetched;
}

}  // namespace stallmap::io
