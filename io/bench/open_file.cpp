#include "io/bench/open_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>

namespace stallmap::bench {

void OpenFile::open(const Task& task) {
  const base::FileDescriptor& file =
      file_.emplace(task.path, (task.writes ? O_WRONLY : O_RDONLY) | (task.request.direct ? O_DIRECT : 0));
  if (file.valid()) return;
  if (file.error() == EINVAL && task.request.direct)
    throw base::UsageError(
        fmt::format("the file system of {} refuses direct I/O; leave out --posix.odirect", task.path));
  throw base::MeasurementError(fmt::format("cannot open {}: {}", task.path, base::errno_text(file.error())));
}

void OpenFile::close(const Task& task) {
  int error = task.writes && task.request.fsync && ::fsync(get()) != 0 ? errno : 0;
  if (error == 0) error = file_.value().close();
  if (error != 0)
    throw base::MeasurementError(fmt::format("cannot finish {} {}: {}", task.writes ? "writing" : "reading",
                                             task.path, base::errno_text(error)));
}

}  // namespace stallmap::bench
