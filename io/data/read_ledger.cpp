#include "io/data/read_ledger.hpp"

#include <algorithm>

namespace stallmap::data {

std::optional<Sample> ReadLedger::Reader::next(const base::Workers::StopFlag& stop) {
  std::optional<Sample> sample = stream_.next(stop);
  if (sample) {
    samples_ += sample->count;
    own_.file_bytes += static_cast<std::int64_t>(sample->stored_size);
  }
  return sample;
}

ReadLedger::Reader::~Reader() {
  const base::Seconds wall = watch_.wall();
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
  total.file_bytes += own_.file_bytes;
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
  row.bytes = static_cast<std::int64_t>(cost_.bytes);
  row.paced_seconds /= static_cast<double>(row.threads);
  row.method = proof.method;
  row.engine = proof.engine;
  row.cached_fraction = proof.cached_fraction;
  if (delivered_) row.kernel_bytes = static_cast<std::int64_t>(*delivered_);
  return row;
}

}  // namespace stallmap::data
