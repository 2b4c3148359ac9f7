#include "io/bench/work_note.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "world/mpi_start.hpp"

namespace stallmap::bench {
namespace {

/// Every note is this long, so that one write replaces it whole.
constexpr std::size_t kNoteBytes = 256;

WorkNote::Found lock_and_read(const base::FileDescriptor& file, int kind) {
  struct stat status {};
  if (!file.valid() || ::fstat(file.get(), &status) != 0) return {};
  if (::flock(file.get(), kind | LOCK_NB) != 0) return {.in_use = errno == EWOULDBLOCK};
  std::string note(kNoteBytes, '\0');
  if (::pread(file.get(), note.data(), note.size(), 0) <= 0) return {};
  const std::vector<std::string> lines = base::split(note, '\n');
  if (lines.size() < 3) return {};
  const bool sure = lines[0] == world::host_name() ||
                    locks_reach_all_nodes(base::read_start("/proc/self/mountinfo", base::kMiB).value_or(""),
                                          fmt::format("{}:{}", major(status.st_dev), minor(status.st_dev)));
  return {.abandoned = sure ? lines[1] : ""};
}

}  // namespace

bool locks_reach_all_nodes(const std::string& mountinfo, const std::string& device) {
  for (const std::string& line : base::split(mountinfo, '\n')) {
    const std::vector<std::string> fields = base::split(line, ' ');
    if (fields.size() < 10 || fields[2] != device) continue;
    const std::string& type = fields[fields.size() - 3];
    const std::string options = "," + fields.back() + ",";
    if (type.starts_with("nfs")) return options.find(",local_lock=none,") != std::string::npos;
    if (type == "lustre") return options.find(",flock,") != std::string::npos;
    return std::set<std::string>{"ceph", "ext4", "overlay", "tmpfs", "xfs", "zfs"}.contains(type);
  }
  return false;
}

WorkNote::Found WorkNote::look_at(const std::string& path) {
  return lock_and_read(base::FileDescriptor(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK), LOCK_SH);
}

WorkNote::WorkNote(const std::string& path) : file_(path, O_RDWR | O_CREAT | O_NOFOLLOW) {
  const Found found = lock_and_read(file_, LOCK_EX);
  if (found.in_use) throw base::UsageError("another job holds " + path + "; wait for it, or write elsewhere");
  abandoned_ = found.abandoned;
}

void WorkNote::write(const std::string& text) const {
  std::string note = fmt::format("{}\n{}\n", world::host_name(), text);
  note.resize(kNoteBytes, ' ');
  [[maybe_unused]] const ssize_t written = ::pwrite(file_.get(), note.data(), note.size(), 0);
}

}  // namespace stallmap::bench
