#include "io/data/checkpoint.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <random>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/noise.hpp"
#include "io/data/cache_proof.hpp"
#include "io/data/s3/location.hpp"

namespace stallmap::data {
namespace {

/// Returns the descriptor, or -1 with errno set.
int create_nameless(const std::string& folder) {
  std::string path = folder + "/.stallmap-checkpoint-XXXXXX";
  const int file = ::mkostemp(path.data(), O_CLOEXEC);
  if (file >= 0) ::unlink(path.c_str());
  return file;
}

/// Its file has no name, so nothing is left however the job ends.
class CheckpointFolder final : public CheckpointPlace {
 public:
  explicit CheckpointFolder(std::string path) : folder_(std::move(path)) {
    std::filesystem::path reached;
    std::error_code ignored;  // the file reports it
    for (const std::filesystem::path& part : std::filesystem::path(folder_)) {
      if (std::filesystem::create_directory(reached /= part, ignored)) made_.push_back(reached);
    }
    if (const base::FileDescriptor file(create_nameless(folder_)); !file.valid()) {
      throw base::UsageError(
          fmt::format("cannot write checkpoints in {}: {}; give --checkpoint-dir another folder", folder_,
                      base::errno_text(file.error())));
    }
  }
  /// What had to be made of the path is removed again, if it is still empty.
  ~CheckpointFolder() override {
    file_.reset();
    for (; !made_.empty(); made_.pop_back()) ::rmdir(made_.back().c_str());
  }

  Moved write(base::Bytes size, double share, const Pass& pass) override {
    discard();
    std::string block(std::min(size, 4 * base::kMiB), '\0');
    base::Noise noise(std::random_device{}());
    noise.fill(block);
    if (struct statvfs space{}; ::statvfs(folder_.c_str(), &space) == 0 && space.f_blocks > 0) {
      const double room = static_cast<double>(space.f_bavail) * static_cast<double>(space.f_frsize) * share / 2;
      size = std::min(size, std::max(static_cast<base::Bytes>(room), block.size()));
    }

    const base::Stopwatch watch;
    const base::FileDescriptor& file = file_.emplace(create_nameless(folder_));
    check("write", file.valid() ? 0 : file.error());
    Moved written;
    // The page cache takes gigabytes at once, so only flushes can show when the time is up. They get rarer as
    // the rate becomes known.
    for (base::Bytes window = 256 * base::kKiB; written.bytes < size && !pass.stop;) {
      for (const base::Bytes end = std::min(size, written.bytes + window); written.bytes < end;
           ++*pass.progress) {
        const std::size_t count = std::min(block.size(), end - written.bytes);
        // No two pages are alike, for storage that deduplicates.
        for (std::size_t at = 0; at + 8 <= count; at += 4096) noise.fill(std::span(block).subspan(at, 8));
        check("write", file.write_all(std::string_view(block).substr(0, count)));
        written.bytes += count;
      }
      check("write", ::fdatasync(file.get()) == 0 ? 0 : errno);
      written.time = watch.wall();
      if (written.time > pass.limit) break;
      const double affordable =
          std::min((pass.limit - written.time) / written.time, 16.0) * static_cast<double>(written.bytes);
      window = std::max(static_cast<base::Bytes>(affordable), 256 * base::kKiB);
    }
    return written;
  }

  /// Through the page cache, as torch.load() reads.
  Moved restore(const Pass& pass) override {
    const int file = file_.value().get();
    std::string block(4 * base::kMiB, '\0');
    ::posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    const std::optional<base::Bytes> before = kernel_read_bytes();
    const base::Stopwatch watch;
    Moved read;
    for (ssize_t got = 1; got > 0 && !pass.stop && read.time <= pass.limit; ++*pass.progress) {
      const std::size_t count = std::clamp(read.bytes, 256 * base::kKiB, block.size());
      got = TEMP_FAILURE_RETRY(::pread(file, block.data(), count, static_cast<off_t>(read.bytes)));
      check("read", got < 0 ? errno : 0);
      read.bytes += static_cast<base::Bytes>(got);
      read.time = watch.wall();
    }
    const std::optional<base::Bytes> after = kernel_read_bytes();
    read.cached_fraction =
        cached_fraction({.file_system = file_system_of(folder_).kind,
                         .stored_bytes = read.bytes,
                         .kernel_bytes = before && after ? std::optional(*after - *before) : std::nullopt});
    return read;
  }
  void discard() override { file_.reset(); }

 private:
  void check(const char* verb, int error) const {
    if (error != 0)
      throw base::MeasurementError(
          fmt::format("cannot {} a checkpoint in {}: {}", verb, folder_, base::errno_text(error)));
  }

  std::string folder_;
  std::vector<std::string> made_;
  std::optional<base::FileDescriptor> file_;
};

}  // namespace

std::unique_ptr<CheckpointPlace> open_checkpoint_place(const std::string& location) {
  if (in_object_store(location)) return open_checkpoint_prefix(location);
  return std::make_unique<CheckpointFolder>(location);
}

}  // namespace stallmap::data
