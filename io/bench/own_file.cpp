#include "io/bench/own_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "session/summary_output.hpp"

namespace stallmap::bench {
namespace {

constexpr const char* kMark = "user.stallmap";

/// Empty unless it is a plain file.
std::string fingerprint(const std::string& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

class OwnObject final : public OwnTarget {
 public:
  OwnObject(const data::ObjectPath& path, bool keep)
      : object_(std::make_shared<data::NewObject>(std::make_shared<data::Bucket>(path.bucket), path.key)),
        keep_(keep) {}
  void check() const override { object_->check_free(); }
  void create() override { object_->remove(); }
  void finish() override {
    if (!keep_) object_->remove();
  }
  [[nodiscard]] std::shared_ptr<data::NewObject> object() const override { return object_; }

 private:
  std::shared_ptr<data::NewObject> object_;
  bool keep_;
};

}  // namespace

std::shared_ptr<OwnTarget> own_target(const BenchRequest& request, const std::string& path) {
  if (request.api == Api::s3) return std::make_shared<OwnObject>(data::ObjectPath(path), request.keep);
  return std::make_shared<OwnFile>(request, path);
}

OwnFile::OwnFile(const BenchRequest& request, std::string path) : request_(request), path_(std::move(path)) {}

bool OwnFile::is_marked() const {
  std::string mark(128, '\0');
  const ssize_t size = ::lgetxattr(path_.c_str(), kMark, mark.data(), mark.size());
  return size > 0 && mark.substr(0, static_cast<std::size_t>(size)) == fingerprint(path_);
}

std::string OwnFile::note_path() const {
  const std::filesystem::path path(path_);
  return path.parent_path() / ("." + path.filename().string() + ".stallmap");
}

bool OwnFile::is_as_noted(const std::string& note) const {
  const base::FileDescriptor file(path_, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (note.empty() || !file.valid()) return false;
  // Someone may have put other data there since.
  const off_t first = ::lseek(file.get(), 0, SEEK_DATA);
  if (first < 0) return errno == ENXIO;
  std::array<std::uint32_t, 3> words{};
  return ::pread(file.get(), words.data(), sizeof words, first) == sizeof words &&
         std::to_string(words[0]) == note && words[2] == words[0] + 1;
}

void OwnFile::check() const {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status found = fs::symlink_status(path_, error);
  if (fs::exists(found) && !fs::is_regular_file(found))
    throw base::UsageError(
        fmt::format("{} is not a plain file; -o names the file to write, not its folder", path_));
  const WorkNote::Found note = WorkNote::look_at(note_path());
  if (note.in_use)
    throw base::UsageError(
        fmt::format("another job is using {}; wait for it, or write elsewhere with -o", path_));
  const bool foreign = fs::exists(found) && !is_marked() && !is_as_noted(note.abandoned);
  // Root may write to any file, so the mode counts too.
  if (fs::exists(found) &&
      ((found.permissions() & fs::perms::owner_write) == fs::perms::none || ::access(path_.c_str(), W_OK) != 0))
    throw base::UsageError(
        fmt::format("{} is read-only, and is left alone; read it with -r, or write elsewhere with -o", path_));
  if (foreign && !request_.force) {
    throw base::UsageError(
        fmt::format("{} exists, and is not as stallmap left it; read it with -r, write elsewhere with -o, or "
                    "overwrite it with --force",
                    path_));
  }
  fs::path folder = fs::absolute(path_).parent_path();
  if (request_.folder_per_rank && !fs::exists(folder, error)) folder = folder.parent_path();
  if (::access(folder.c_str(), W_OK) != 0 && !(fs::exists(found) && request_.use_existing))
    throw base::UsageError(fmt::format("cannot write in {}: {}", folder.string(), base::errno_text(errno)));
}

void OwnFile::create() {
  if (request_.folder_per_rank && ::mkdir(std::filesystem::path(path_).parent_path().c_str(), 0777) == 0)
    made_folder_ = true;
  const std::string signature = std::to_string(request_.signature);
  const bool first = !note_;
  if (first) note_.emplace(note_path());
  const bool exists = !fingerprint(path_).empty();
  ours_ = ours_ || (exists && (is_marked() || (first && is_as_noted(note_->abandoned()))));
  if (exists && (ours_ || request_.force)) {
    if (std::error_code ignored; !ours_ && first)
      session::print_note(fmt::format("--force {} {}, which held {}",
                                      request_.use_existing ? "overwrites" : "removes", path_,
                                      base::format_size(std::filesystem::file_size(path_, ignored))));
    if (request_.use_existing) return note_->write(ours_ ? signature : "");
    ::unlink(path_.c_str());
  }
  note_->write(signature);
  const base::FileDescriptor file(path_, O_WRONLY | O_CREAT | O_EXCL);
  ours_ = file.valid();
  if (!ours_)
    throw base::MeasurementError(fmt::format("cannot create {}: {}", path_, base::errno_text(file.error())));
}

void OwnFile::finish() {
  if (note_) ::unlink(note_path().c_str());
  note_.reset();
  if (!std::exchange(ours_, false)) return;
  if (request_.keep) {
    const std::string mark = fingerprint(path_);
    ::lsetxattr(path_.c_str(), kMark, mark.data(), mark.size(), 0);
    return;
  }
  ::unlink(path_.c_str());
  if (made_folder_) ::rmdir(std::filesystem::path(path_).parent_path().c_str());
}

}  // namespace stallmap::bench
