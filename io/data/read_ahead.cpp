#include "io/data/read_ahead.hpp"

#include <algorithm>

#include "io/data/unpacker.hpp"

namespace stallmap::data {

void ReadAhead::fill(const base::Workers::StopFlag& stop) {
  ReadLedger::Reader reader(ledger_, files_);
  base::CpuLaps cpu;
  const std::size_t most = std::max<std::size_t>(capacity_ / 4, 1);
  std::vector<FetchedSample> run;
  while (!stop) {
    const base::TimePoint end = base::now() + kLongestRun;
    for (double count = 0; !stop && count < static_cast<double>(most) && (run.empty() || base::now() < end);) {
      if (std::optional<Sample> sample = reader.next(stop))
        count += run.emplace_back(FetchedSample{std::move(*sample)}).count;
    }
    const base::Seconds cpu_each = cpu.lap() / std::max<std::size_t>(run.size(), 1);

    std::unique_lock lock(mutex_);
    if (!base::wait_unless_stopped(has_room_, lock, stop, [&] { return has_room_for(run); })) return;
    for (FetchedSample& sample : run) {
      sample.cpu = cpu_each;
      queued_bytes_ += sample.stored_size;
      if (sample.bundle) {
        packed_samples_ += sample.count;
        packed_.push_back({std::move(sample), std::this_thread::get_id()});
      } else {
        queue_.push_back(std::move(sample));
      }
    }
    const bool more_room = queue_.size() + packed_.size() + most <= capacity_;
    lock.unlock();
    has_sample_.notify_one();
    if (more_room) has_room_.notify_one();
    run.clear();
  }
}

bool ReadAhead::has_room_for(const std::vector<FetchedSample>& run) const {
  if (queued_bytes_ >= kLargestSample) return false;
  if (run.empty() || !run.front().bundle) return queue_.size() + run.size() <= capacity_;
  if (packed_.empty() ||
      packed_samples_ + static_cast<double>(run.size()) * run.front().count <= static_cast<double>(capacity_))
    return true;
  return run.front().count > 1 &&
         (packed_.size() <= takers_ ||
          std::ranges::count(packed_, std::this_thread::get_id(), &Packed::reader) == 0);
}

std::list<ReadAhead::Packed>::iterator ReadAhead::free_bundle() {
  return std::ranges::find_if(packed_,
                              [](const Packed& one) { return !one.busy && one.sample.bundle->ready(); });
}

void ReadAhead::unpack(std::unique_lock<std::mutex>& lock) {
  const auto packed = free_bundle();
  const FetchedSample& bundle = packed->sample;
  packed->busy = true;
  const bool more = free_bundle() != packed_.end();
  lock.unlock();
  if (more) has_sample_.notify_one();
  std::deque<Sample> samples;
  const bool done = unpack_some(bundle, files_.get(), samples);
  lock.lock();
  packed->busy = false;
  for (Sample& sample : samples) {
    queued_bytes_ += sample.stored_size;
    queue_.push_back({std::move(sample), bundle.cpu / bundle.count});
  }
  if (!done) return;
  queued_bytes_ -= bundle.stored_size;
  packed_samples_ -= bundle.count;
  // Only its own reader may have room now.
  bundle.count > 1 ? has_room_.notify_all() : has_room_.notify_one();
  packed_.erase(packed);
}

bool ReadAhead::take(std::size_t most, std::vector<FetchedSample>& taken, const base::Workers::StopFlag& stop) {
  taken.clear();
  std::unique_lock lock(mutex_);
  base::Seconds awaited{};
  base::Seconds unpacking{};
  while (queue_.empty()) {
    const base::TimePoint began = base::now();
    const bool starved = packed_.empty();
    const auto has_work = [&] {
      return !queue_.empty() || free_bundle() != packed_.end() || starved != packed_.empty();
    };
    if (free_bundle() != packed_.end() && !stop) {
      unpack(lock);
    } else if (!base::wait_unless_stopped(has_sample_, lock, stop, has_work)) {
      return false;
    }
    (starved ? awaited : unpacking) += base::now() - began;
  }
  if (stop) return false;
  queue_.front().awaited = awaited;
  queue_.front().unpacking = unpacking;
  for (; taken.size() < most && !queue_.empty(); queue_.pop_front()) {
    queued_bytes_ -= queue_.front().stored_size;
    taken.push_back(std::move(queue_.front()));
  }
  const bool more = !queue_.empty() || free_bundle() != packed_.end();
  const bool bundles = files_->arrangement.format->bundles;
  // Those who waited for a bundle to be unpacked now wait for storage.
  const bool ran_dry = bundles && packed_.empty() && unpacking.count() > 0;
  const bool room = !bundles || packed_.empty();
  lock.unlock();
  if (room) has_room_.notify_one();
  if (more) has_sample_.notify_one();
  if (ran_dry) has_sample_.notify_all();
  return true;
}

}  // namespace stallmap::data
