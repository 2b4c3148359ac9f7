#include "io/shard.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"

namespace stallmap::io {

std::optional<FileData> Shard::read(std::size_t file, const core::Workers::StopFlag& stop) {
  FileData data = reader.read(path(file), stop);
  if (data.file_size > 0 && data.file_size <= kLargestSample) {
    unusable_in_a_row = 0;
    return data;
  }
  const char* reason = data.file_size == 0 ? "empty" : "larger than 1 GiB";
  skipped->add(reason, files[file]);
  // A rank sees a random part of each epoch, so it can miss a lone sample for several epochs' worth of files.
  if (const std::size_t most = std::min<std::size_t>(64 * files.size(), 10'000); ++unusable_in_a_row >= most) {
    throw core::MeasurementError(fmt::format(
        "none of the last {} files read in {} could be a sample ({} is {}); is something changing them?", most,
        folder, files[file], reason));
  }
  return std::nullopt;
}

void ReadLedger::Entry::add(const FileData& data) {
  ++own_.files;
  own_.open_seconds += data.open_time.count();
  own_.read_seconds += data.whole_time.count();
  own_.file_bytes += static_cast<std::int64_t>(data.file_size);
  own_.bytes += static_cast<std::int64_t>(data.bytes_read);
  stored_bytes_ += data.stored_bytes;
  direct_files_ += data.direct ? 1 : 0;
}

ReadLedger::Entry::~Entry() {
  const core::Seconds wall = watch_.wall();
  const std::optional<core::Bytes> kernel_end = kernel_read_bytes();
  const double cpu_wait = (core::thread_cpu_wait() - cpu_wait_start_).count();
  const std::lock_guard lock(ledger_->mutex_);
  core::FetchRow& total = ledger_->total_;
  ++total.threads;
  // Where the threads share a bandwidth they end one after another, and their mean would flatter it.
  total.seconds = std::max(total.seconds, wall.count());
  total.open_seconds += own_.open_seconds;
  total.read_seconds += own_.read_seconds;
  total.cpu_wait_seconds = (total.threads > 1 ? total.cpu_wait_seconds : 0) + cpu_wait;
  total.cpu_seconds += watch_.cpu().count();
  total.paced_seconds += own_.paced_seconds;
  total.files += own_.files;
  total.file_bytes += own_.file_bytes;
  total.bytes += own_.bytes;
  ledger_->stored_bytes_ += stored_bytes_;
  ledger_->direct_files_ += direct_files_;
  if (kernel_start_ && kernel_end && ledger_->kernel_bytes_) {
    *ledger_->kernel_bytes_ += *kernel_end - *kernel_start_;
  } else {
    ledger_->kernel_bytes_.reset();
  }
}

core::FetchRow ReadLedger::row(int rank, const FileSystem& file_system) const {
  const std::lock_guard lock(mutex_);
  core::FetchRow row = total_;
  row.rank = rank;

  row.paced_seconds /= static_cast<double>(row.threads);
  const bool all_direct = direct_files_ == row.files;
  row.method = all_direct ? "direct" : (direct_files_ == 0 ? "evict" : "mixed");
  if (file_system.kind == FileSystem::Kind::memory) row.method = "memory";
  if (kernel_bytes_) row.kernel_bytes = static_cast<std::int64_t>(*kernel_bytes_);
  row.cached_fraction = cached_fraction({file_system.kind, all_direct, stored_bytes_, kernel_bytes_});
  return row;
}

}  // namespace stallmap::io
