#include "io/data/read_ledger.hpp"

#include <algorithm>

namespace stallmap::data {

std::optional<Sample> ReadLedger::Reader::next(const base::Workers::StopFlag& stop) {
  std::optional<Sample> sample = stream_.next(stop);
  if (sample) {
    if (at_random_ && samples_ == 0) first_ = {watch_.wall(), sample->stored_size};
    samples_ += sample->count;
    own_.file_bytes += static_cast<std::int64_t>(sample->stored_size);
  }
  return sample;
}

ReadLedger::Reader::~Reader() {
  // A loader keeps such a file open for hours, so the first sample, which pays for opening it, is left out.
  const bool without_first = at_random_ && samples_ > 2;
  if (!without_first) first_ = {};
  samples_ -= without_first ? 1 : 0;
  const base::Seconds wall = watch_.wall() - first_.first;
  const std::optional<base::Bytes> delivered = stream_.delivered_bytes();
  const double cpu_wait = (base::thread_cpu_wait() - cpu_wait_start_).count();
  const std::lock_guard lock(ledger_->mutex_);
  FetchRow& total = ledger_->total_;
  ++total.threads;
  // Where the threads share a bandwidth they end one after another, and their mean would flatter it.
  total.seconds = std::max(total.seconds, wall.count());
  const ReadCost& cost = stream_.cost();
  total.open_seconds += cost.open_time.count();
  total.read_seconds += cost.whole_time.count();
  total.cpu_wait_seconds = (total.threads > 1 ? total.cpu_wait_seconds : 0) + cpu_wait;
  total.cpu_seconds += watch_.cpu().count();
  total.paced_seconds += own_.paced_seconds;
  total.files += std::llround(samples_);
  total.add(cost.requests);
  total.file_bytes += own_.file_bytes - static_cast<std::int64_t>(first_.second);
  total.bytes += static_cast<std::int64_t>(cost.bytes - first_.second);
  ledger_->cost_.bytes += cost.bytes;
  ledger_->cost_.stored_bytes += cost.stored_bytes;
  ledger_->cost_.direct_bytes += cost.direct_bytes;
  if (delivered && ledger_->delivered_) {
    *ledger_->delivered_ += *delivered;
  } else {
    ledger_->delivered_.reset();
  }
}

FetchRow ReadLedger::row(int rank, const RankFiles& files) const {
  const std::lock_guard lock(mutex_);
  const ReadProof proof = files.source->prove(files.name(0), cost_, delivered_);
  FetchRow row = total_;
  row.rank = rank;
  // A compressed stream does not say how many samples it has, but what has been unpacked does.
  if (!files.arrangement.format->states_count && files.unpacked_from > 0)
    row.files = std::llround(static_cast<double>(row.file_bytes) * static_cast<double>(files.unpacked_samples) /
                             static_cast<double>(files.unpacked_from));
  row.paced_seconds /= static_cast<double>(row.threads);
  row.method = proof.method;
  row.engine = proof.engine;
  row.cached_fraction = proof.cached_fraction;
  if (delivered_) row.kernel_bytes = static_cast<std::int64_t>(*delivered_);
  return row;
}

}  // namespace stallmap::data
