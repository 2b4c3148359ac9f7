#include "io/bench/file_facts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"
#include "io/data/cache_proof.hpp"
#include "io/data/s3/bucket.hpp"
#include "io/data/s3/location.hpp"

namespace stallmap::bench {
namespace {

std::string attribute(const std::string& path, const char* name) {
  std::string bytes(64 * base::kKiB, '\0');
  bytes.resize(static_cast<std::size_t>(
      std::max<ssize_t>(::getxattr(path.c_str(), name, bytes.data(), bytes.size()), 0)));
  return bytes;
}

/// 0 beyond the end.
template <class Number>
Number number_at(const std::string& bytes, std::size_t offset) {
  Number number = 0;
  if (offset + sizeof number <= bytes.size()) std::memcpy(&number, &bytes[offset], sizeof number);
  return number;
}

/// The attribute is a lov_user_md, or a lov_comp_md_v1 whose first entry says where one begins.
void read_lustre_layout(const std::string& bytes, TestFileRow& row) {
  const std::size_t start =
      number_at<std::uint32_t>(bytes, 0) == 0x0bd60bd0 ? number_at<std::uint32_t>(bytes, 56) : 0;
  const auto magic = number_at<std::uint32_t>(bytes, start);
  if (magic != 0x0bd10bd0 && magic != 0x0bd30bd0) return;
  row.stripe_bytes = number_at<std::uint32_t>(bytes, start + 24);
  row.stripe_count = number_at<std::uint16_t>(bytes, start + 28);
}

}  // namespace

FileSize size_of(const std::string& path) {
  if (data::in_object_store(path)) {
    const data::ObjectPath object(path);
    const auto [bytes, problem] = data::Bucket(object.bucket).size(object.key);
    if (!problem.empty()) throw base::UsageError(fmt::format("cannot read {}: {}", path, problem));
    return {bytes};
  }
  const base::FileDescriptor file(path, O_RDONLY | O_NONBLOCK);
  struct stat status {};
  if (!file.valid() || ::fstat(file.get(), &status) != 0)
    throw base::UsageError(
        fmt::format("cannot read {}: {}", path, base::errno_text(file.valid() ? errno : file.error())));
  if (!S_ISREG(status.st_mode))
    throw base::UsageError(fmt::format("{} is not a plain file; -o names the file, not its folder", path));
  const auto bytes = static_cast<double>(status.st_size);
  return {static_cast<base::Bytes>(status.st_size),
          bytes > 0 ? std::max(0.0, 1 - static_cast<double>(status.st_blocks) * 512 / bytes) : 0};
}

TestFileRow describe_file(const std::string& path) {
  if (data::in_object_store(path)) return {.rank = 0, .path = path, .file_system = "s3"};
  TestFileRow row{.rank = 0, .path = path, .file_system = data::file_system_of(path).name};
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0) row.block_bytes = status.st_blksize;
  if (row.file_system == "lustre") read_lustre_layout(attribute(path, "lustre.lov"), row);
  if (const std::string count =
          row.file_system == "ceph" ? attribute(path, "ceph.file.layout.stripe_count") : "";
      !count.empty()) {
    row.stripe_count = std::strtoll(count.c_str(), nullptr, 10);
    row.stripe_bytes = std::strtoll(attribute(path, "ceph.file.layout.stripe_unit").c_str(), nullptr, 10);
  }
  return row;
}

void evict(const std::string& path) {
  // Whether it worked is judged from the kernel's counters.
  const base::FileDescriptor file(path, O_RDONLY);
  ::fdatasync(file.get());
  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
}

}  // namespace stallmap::bench
