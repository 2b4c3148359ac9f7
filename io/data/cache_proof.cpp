#include "io/data/cache_proof.hpp"

#include <fmt/format.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/files.hpp"

namespace stallmap::data {

namespace {

std::optional<base::Bytes> read_bytes_in(const char* path) {
  constexpr std::string_view kLabel = "\nread_bytes: ";
  const std::string counters = base::read_kernel_file(path);
  const std::size_t at = counters.find(kLabel);
  if (at == std::string::npos) return std::nullopt;
  return std::stoull(counters.substr(at + kLabel.size()));
}

}  // namespace

FileSystem file_system_of(const std::string& path) {
  using Kind = FileSystem::Kind;
  struct Known {
    std::uint32_t magic;
    const char* name;
    Kind kind;
  };
  // Btrfs counts its bytes after compression, and an overlay can lie on anything.
  constexpr std::array<Known, 14> kKnown{{{0x01021994, "tmpfs", Kind::memory},
                                          {0x858458f6, "ramfs", Kind::memory},
                                          {0xef53, "ext4", Kind::counted},
                                          {0x58465342, "xfs", Kind::counted},
                                          {0x6969, "nfs", Kind::counted},
                                          {0x2fc12fc1, "zfs", Kind::caching},
                                          {0x9123683e, "btrfs", Kind::other},
                                          {0x794c7630, "overlay", Kind::other},
                                          {0x65735546, "fuse", Kind::other},
                                          {0x73717368, "squashfs", Kind::other},
                                          {0x00c36400, "ceph", Kind::other},
                                          {0x0bd00bd0, "lustre", Kind::other},
                                          {0x47504653, "gpfs", Kind::other},
                                          {0x19830326, "beegfs", Kind::other}}};
  struct statfs found {};
  if (::statfs(path.c_str(), &found) != 0) return {};
  const auto magic = static_cast<std::uint32_t>(found.f_type);
  for (const Known& known : kKnown) {
    if (known.magic == magic) return {known.name, known.kind};
  }
  return {fmt::format("{:#x}", magic), Kind::other};
}

std::optional<base::Bytes> kernel_read_bytes() {
  return read_bytes_in("/proc/thread-self/io");
}

std::optional<base::Bytes> process_read_bytes() {
  return read_bytes_in("/proc/self/io");
}

double cached_fraction(const ReadEvidence& evidence) {
  if (evidence.file_system == FileSystem::Kind::memory) return 1;
  if (evidence.kernel_bytes && evidence.stored_bytes > 0) {
    const double unaccounted = std::max(
        0.0, 1 - static_cast<double>(*evidence.kernel_bytes) / static_cast<double>(evidence.stored_bytes));
    if (unaccounted < 0.02) return evidence.all_direct ? 0 : unaccounted;
    // Even after a direct open: ext4 with data=journal, for one, then reads through the cache without a word.
    if (evidence.file_system == FileSystem::Kind::counted) return unaccounted;
  }
  return evidence.all_direct && evidence.file_system != FileSystem::Kind::caching ? 0 : NAN;
}

}  // namespace stallmap::data
