#include "io/data/read_ahead.hpp"

#include <algorithm>

namespace stallmap::data {

void ReadAhead::fill(const base::Workers::StopFlag& stop) {
  ReadLedger::Reader reader(ledger_, files_);
  base::CpuLaps cpu;
  const std::size_t most = std::max<std::size_t>(capacity_ / 4, 1);
  std::vector<FetchedSample> run;
  while (!stop) {
    const base::TimePoint end = base::now() + kLongestRun;
    while (!stop && run.size() < most && (run.empty() || base::now() < end)) {
      if (std::optional<Sample> sample = reader.next(stop)) run.push_back({std::move(*sample)});
    }
    const base::Seconds cpu_each = cpu.lap() / std::max<std::size_t>(run.size(), 1);

    std::unique_lock lock(mutex_);
    const auto room = [&] { return queue_.size() + run.size() <= capacity_ && queued_bytes_ < kLargestSample; };
    if (!base::wait_unless_stopped(has_room_, lock, stop, room)) return;
    for (FetchedSample& sample : run) {
      sample.cpu = cpu_each;
      queued_bytes_ += sample.stored_size;
      queue_.push_back(std::move(sample));
    }
    const bool more_room = queue_.size() + most <= capacity_;
    lock.unlock();
    has_sample_.notify_one();
    if (more_room) has_room_.notify_one();
    run.clear();
  }
}

bool ReadAhead::take(std::size_t most, std::vector<FetchedSample>& taken, const base::Workers::StopFlag& stop) {
  taken.clear();
  std::unique_lock lock(mutex_);
  const bool empty = queue_.empty();
  const base::TimePoint asked = base::now();
  if (!base::wait_unless_stopped(has_sample_, lock, stop, [&] { return !queue_.empty(); })) return false;
  if (empty) queue_.front().awaited = base::now() - asked;
  for (; taken.size() < most && !queue_.empty(); queue_.pop_front()) {
    queued_bytes_ -= queue_.front().stored_size;
    taken.push_back(std::move(queue_.front()));
  }
  const bool more = !queue_.empty();
  lock.unlock();
  has_room_.notify_one();
  if (more) has_sample_.notify_one();
  return true;
}

}  // namespace stallmap::data
