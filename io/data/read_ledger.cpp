#include "io/data/read_ledger.hpp"

#include <algorithm>

namespace stallmap::data {

std::optional<Sample> ReadLedger::Reader::next(const base::Workers::StopFlag& stop) {
  std::optional<Sample> sample = stream_.next(stop);
  if (sample) {
    ++own_.files;
    own_.file_bytes += static_cast<std::int64_t>(sample->stored_size);
  }
  return sample;
}

ReadLedger::Reader::~Reader() {
  const base::Seconds wall = watch_.wall();
  const std::optional<base::Bytes> kernel_end = kernel_read_bytes();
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
  total.files += own_.files;
  total.file_bytes += own_.file_bytes;
  total.bytes += static_cast<std::int64_t>(cost.bytes);
  ledger_->stored_bytes_ += cost.stored_bytes;
  ledger_->direct_bytes_ += cost.direct_bytes;
  if (kernel_start_ && kernel_end && ledger_->kernel_bytes_) {
    *ledger_->kernel_bytes_ += *kernel_end - *kernel_start_;
  } else {
    ledger_->kernel_bytes_.reset();
  }
}

FetchRow ReadLedger::row(int rank, const Shard& shard) const {
  const FileSystem file_system = file_system_of(shard.path(0));
  const std::lock_guard lock(mutex_);
  FetchRow row = total_;
  row.rank = rank;

  row.paced_seconds /= static_cast<double>(row.threads);
  const bool all_direct = direct_bytes_ == static_cast<base::Bytes>(row.bytes);
  row.method = all_direct ? "direct" : (direct_bytes_ == 0 ? "evict" : "mixed");
  if (shard.reader.method == ReadMethod::cached) row.method = "cached";
  if (file_system.kind == FileSystem::Kind::memory) row.method = "memory";
  if (kernel_bytes_) row.kernel_bytes = static_cast<std::int64_t>(*kernel_bytes_);
  row.cached_fraction = cached_fraction({file_system.kind, all_direct, stored_bytes_, kernel_bytes_});
  return row;
}

}  // namespace stallmap::data
