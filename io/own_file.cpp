#include "io/own_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"

namespace stallmap::io {
namespace {

constexpr const char* kMark = "user.stallmap";

/// Empty unless it is a plain file.
std::string fingerprint(const std::string& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

}  // namespace

OwnFile::OwnFile(const BenchRequest& request, std::string path) : request_(request), path_(std::move(path)) {}

bool OwnFile::is_marked() const {
  std::string mark(128, '\0');
  const ssize_t size = ::lgetxattr(path_.c_str(), kMark, mark.data(), mark.size());
  return size > 0 && mark.substr(0, static_cast<std::size_t>(size)) == fingerprint(path_);
}

void OwnFile::check() const {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status found = fs::symlink_status(path_, error);
  if (fs::exists(found) && !fs::is_regular_file(found))
    throw core::UsageError(
        fmt::format("{} is not a plain file; -o names the file to write, not its folder", path_));
  if (fs::exists(found) && !request_.force && !is_marked()) {
    throw core::UsageError(
        fmt::format("{} exists, and is not as stallmap left it; read it with -r, write elsewhere with -o, or "
                    "overwrite it with --force",
                    path_));
  }
  fs::path folder = fs::absolute(path_).parent_path();
  if (request_.folder_per_rank && !fs::exists(folder, error)) folder = folder.parent_path();
  if (::access(folder.c_str(), W_OK) != 0 && !(fs::exists(found) && request_.use_existing))
    throw core::UsageError(fmt::format("cannot write in {}: {}", folder.string(), core::errno_text(errno)));
}

void OwnFile::create() {
  const bool exists = !fingerprint(path_).empty();
  const bool may_replace = ours_ || request_.force || is_marked();
  if (exists && may_replace && request_.use_existing) {
    ours_ = ours_ || is_marked();
    return;
  }
  if (exists && may_replace) ::unlink(path_.c_str());
  if (request_.folder_per_rank && ::mkdir(std::filesystem::path(path_).parent_path().c_str(), 0777) == 0)
    made_folder_ = true;
  const core::FileDescriptor file(path_, O_WRONLY | O_CREAT | O_EXCL);
  ours_ = file.valid();
  if (!ours_)
    throw core::MeasurementError(fmt::format("cannot create {}: {}", path_, core::errno_text(file.error())));
}

void OwnFile::finish() {
  if (!std::exchange(ours_, false)) return;
  if (request_.keep) {
    const std::string mark = fingerprint(path_);
    ::lsetxattr(path_.c_str(), kMark, mark.data(), mark.size(), 0);
    return;
  }
  ::unlink(path_.c_str());
  if (made_folder_) ::rmdir(std::filesystem::path(path_).parent_path().c_str());
}

}  // namespace stallmap::io
