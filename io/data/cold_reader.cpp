#include "io/data/cold_reader.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/error.hpp"

namespace stallmap::data {

ColdFile::ColdFile(ColdReader& reader, std::string path, ReadCost& cost)
    : reader_(&reader), path_(std::move(path)), cost_(&cost), direct_(reader.direct) {
  const base::TimePoint began = base::now();
  open();
  if (!file_.value().valid()) fall_back(file_.value().error());
  struct stat status {};
  if (::fstat(file_.value().get(), &status) != 0) fall_back(errno);
  size_ = static_cast<base::Bytes>(status.st_size);
  density_ = std::min(
      1.0, 512 * static_cast<double>(status.st_blocks) / static_cast<double>(std::max<base::Bytes>(size_, 1)));
  const base::Seconds time = base::now() - began;
  cost_->open_time += time;
  cost_->whole_time += time;
}

void ColdFile::open() {
  const base::FileDescriptor& file = file_.emplace(path_, O_RDONLY | (direct_ ? O_DIRECT : 0));
  // This needs no privilege, and whether it worked is judged from the kernel's counters.
  if (file.valid() && !direct_ && reader_->method != ReadMethod::cached)
    ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
}

void ColdFile::fall_back(int error) {
  // Some file systems refuse at the open, and others at the first read.
  if (direct_ && (error == EINVAL || error == EOPNOTSUPP)) {
    if (reader_->method == ReadMethod::direct)
      throw base::UsageError(
          fmt::format("the file system of {} refuses direct I/O; use --read-method evict", path_));
    reader_->direct = direct_ = false;
    open();
    if (file_.value().valid()) return;
    error = file_.value().error();
  }
  throw base::MeasurementError(fmt::format("cannot read {}: {}", path_, base::errno_text(error)));
}

base::Bytes ColdFile::read(base::Bytes offset, base::Bytes count, std::byte* into,
                           const base::Workers::StopFlag& stop) {
  constexpr base::Bytes kLargestRead = 4 * base::kMiB;
  const base::TimePoint began = base::now();
  count = std::min(count, size_ - std::min(offset, size_));
  // A direct read's length must be aligned too, so the last one asks for more than there is.
  const base::Bytes padded = base::round_up(count, base::page_size());
  base::Bytes done = 0;
  while (done < count && (done == 0 || !stop)) {
    const ssize_t got = ::pread(file_.value().get(), into + done, std::min(kLargestRead, padded - done),
                                static_cast<off_t>(offset + done));
    if (got < 0 && errno != EINTR) fall_back(errno);
    if (got == 0) {
      throw base::MeasurementError(fmt::format("{} ended after {} of its {} bytes; is something writing to it?",
                                               path_, offset + done, size_));
    }
    if (got > 0) done = std::min(count, done + static_cast<base::Bytes>(got));
  }
  cost_->whole_time += base::now() - began;
  cost_->bytes += done;
  cost_->direct_bytes += direct_ ? done : 0;
  cost_->stored_bytes += static_cast<base::Bytes>(
      density_ * static_cast<double>(direct_ ? done : base::round_up(done, 4 * base::kKiB)));
  return done;
}

}  // namespace stallmap::data
