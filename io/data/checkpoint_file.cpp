#include "io/data/checkpoint_file.hpp"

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

namespace stallmap::data {
namespace {

/// Returns the descriptor, or -1 with errno set.
int create_nameless(const std::string& folder) {
  std::string path = folder + "/.stallmap-checkpoint-XXXXXX";
  const int file = ::mkostemp(path.data(), O_CLOEXEC);
  if (file >= 0) ::unlink(path.c_str());
  return file;
}

}  // namespace

Written write_checkpoint(const std::string& folder, base::Bytes size, double share, base::Seconds limit,
                         std::atomic<std::uint64_t>& progress, const base::Workers::StopFlag& stop) {
  const auto check = [&](int error) {
    if (error != 0)
      throw base::MeasurementError(
          fmt::format("cannot write a checkpoint in {}: {}", folder, base::errno_text(error)));
  };
  std::string block(std::min(size, 4 * base::kMiB), '\0');
  base::Noise noise(std::random_device{}());
  noise.fill(block);
  if (struct statvfs space{}; ::statvfs(folder.c_str(), &space) == 0 && space.f_blocks > 0) {
    const double room = static_cast<double>(space.f_bavail) * static_cast<double>(space.f_frsize) * share / 2;
    size = std::min(size, std::max(static_cast<base::Bytes>(room), block.size()));
  }

  const base::Stopwatch watch;
  const base::FileDescriptor file(create_nameless(folder));
  check(file.valid() ? 0 : file.error());
  Written written;
  // The page cache takes gigabytes at once, so only flushes can show when the time is up. They get rarer as the
  // rate becomes known.
  for (base::Bytes window = 256 * base::kKiB; written.bytes < size && !stop;) {
    for (const base::Bytes end = std::min(size, written.bytes + window); written.bytes < end; ++progress) {
      const std::size_t count = std::min(block.size(), end - written.bytes);
      // No two pages are alike, for storage that deduplicates.
      for (std::size_t at = 0; at + 8 <= count; at += 4096) noise.fill(std::span(block).subspan(at, 8));
      check(file.write_all(std::string_view(block).substr(0, count)));
      written.bytes += count;
    }
    check(::fdatasync(file.get()) == 0 ? 0 : errno);
    written.time = watch.wall();
    if (written.time > limit) break;
    const double affordable =
        std::min((limit - written.time) / written.time, 16.0) * static_cast<double>(written.bytes);
    window = std::max(static_cast<base::Bytes>(affordable), 256 * base::kKiB);
  }
  return written;
}

CheckpointFolder::CheckpointFolder(const std::string& path) {
  std::filesystem::path reached;
  std::error_code ignored;  // the file reports it
  for (const std::filesystem::path& part : std::filesystem::path(path)) {
    if (std::filesystem::create_directory(reached /= part, ignored)) made_.push_back(reached);
  }
  if (const base::FileDescriptor file(create_nameless(path)); !file.valid()) {
    throw base::UsageError(
        fmt::format("cannot write checkpoints in {}: {}; give --checkpoint-dir another folder", path,
                    base::errno_text(file.error())));
  }
}

CheckpointFolder::~CheckpointFolder() {
  for (; !made_.empty(); made_.pop_back()) ::rmdir(made_.back().c_str());
}

}  // namespace stallmap::data
