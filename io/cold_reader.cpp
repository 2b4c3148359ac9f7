#include "io/cold_reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>

#include "core/error.hpp"
#include "core/files.hpp"

namespace stallmap::io {

FileData ColdReader::read(const std::string& path, const core::Workers::StopFlag& stop) {
  FileData data;
  data.direct = direct_;
  int error = attempt(path, stop, data);
  // Some file systems refuse at the open, and others at the first read.
  if (data.direct && (error == EINVAL || error == EOPNOTSUPP)) {
    if (method_ == ReadMethod::direct) {
      throw core::UsageError(
          fmt::format("the file system of {} refuses direct I/O; use --read-method evict", path));
    }
    direct_ = false;
    data = {};
    error = attempt(path, stop, data);
  }
  if (error != 0)
    throw core::MeasurementError(fmt::format("cannot read {}: {}", path, core::errno_text(error)));
  return data;
}

int ColdReader::attempt(const std::string& path, const core::Workers::StopFlag& stop, FileData& data) {
  constexpr core::Bytes kLargestRead = 4 * core::kMiB;
  const core::TimePoint began = core::now();
  const core::FileDescriptor file(path, O_RDONLY | (data.direct ? O_DIRECT : 0));
  if (!file.valid()) return file.error();
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) return errno;
  data.open_time = core::now() - began;
  data.file_size = static_cast<core::Bytes>(status.st_size);
  if (data.file_size > kLargestSample) return 0;
  // This needs no privilege, and whether it worked is judged from the kernel's counters.
  if (!data.direct) ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);

  // A direct read's length must be aligned too, so the last one asks for more than there is.
  const core::Bytes padded = core::round_up(std::max<core::Bytes>(data.file_size, 1), core::page_size());
  data.buffer = pool_->take(padded);
  do {
    const ssize_t got =
        ::pread(file.get(), data.buffer->data() + data.bytes_read,
                std::min(kLargestRead, padded - data.bytes_read), static_cast<off_t>(data.bytes_read));
    if (got < 0 && errno != EINTR) return errno;
    if (got == 0 && data.file_size > 0) {
      throw core::MeasurementError(fmt::format("{} ended after {} of its {} bytes; is something writing to it?",
                                               path, data.bytes_read, data.file_size));
    }
    if (got > 0) data.bytes_read = std::min(data.file_size, data.bytes_read + static_cast<core::Bytes>(got));
  } while (data.bytes_read < data.file_size && !stop);
  data.whole_time = core::now() - began;
  data.stored_bytes = std::min(data.direct ? data.bytes_read : core::round_up(data.bytes_read, 4 * core::kKiB),
                               static_cast<core::Bytes>(status.st_blocks) * 512);
  return 0;
}

}  // namespace stallmap::io
