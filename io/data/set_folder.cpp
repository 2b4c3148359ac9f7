#include "io/data/set_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/data/manifest.hpp"

namespace stallmap::data {

namespace fs = std::filesystem;

bool check_set_folder(const std::string& folder, const std::string& description) {
  if (folder.find("://") != std::string::npos)
    throw base::UsageError(fmt::format(
        "{} is in an object store, and stallmap writes only to file systems; give --data a folder", folder));
  const std::optional<Manifest> manifest = read_manifest(*open_source(folder));
  if (manifest && manifest->description == description) return true;
  if (manifest && !manifest->description.empty()) {
    throw base::UsageError(
        fmt::format("{} holds another data set ({}); give --data a new folder, or remove that one", folder,
                    base::join(base::split(base::trim(manifest->description), '\n'), ", ")));
  }
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (const std::string name = entry.path().filename(); name != kManifestName && name != "lost+found")
      throw base::UsageError(
          fmt::format("{} is not empty (it holds {}), and stallmap did not fill it; give --data a new folder",
                      folder, name));
  }
  return false;
}

void check_set_room(const std::string& folder, double files, double bytes_each) {
  struct statvfs space {};
  fs::path existing = fs::absolute(folder);
  while (::statvfs(existing.c_str(), &space) != 0 && existing.has_relative_path())
    existing = existing.parent_path();
  const double needed = files * static_cast<double>(base::round_up(static_cast<base::Bytes>(bytes_each), 4096));
  const double free = static_cast<double>(space.f_bavail) * static_cast<double>(space.f_frsize);
  if (space.f_blocks > 0 && 1.02 * needed > free) {
    throw base::UsageError(
        fmt::format("the data set needs {}, and {} has {} free; give fewer --files, or another folder",
                    base::format_size(needed), folder, base::format_size(free)));
  }
  if (space.f_files > 0 && files > static_cast<double>(space.f_favail)) {
    throw base::UsageError(
        fmt::format("the data set needs {} more files, and {} has inodes for {}; give fewer --files",
                    base::format_number(files), folder, space.f_favail));
  }
}

bool sees_manifest(const std::string& folder) {
  base::names_in(folder);
  return read_manifest(*open_source(folder)).has_value();
}

bool write_set_file(const std::string& folder, const std::string& name, const FileMaker& make,
                    std::atomic<std::uint64_t>& bytes, const base::Workers::StopFlag& stop) {
  const fs::path path = fs::path(folder) / name;
  const fs::path part = path.parent_path() / ("." + path.filename().string() + ".part");
  const auto check = [&](int error) {
    if (error == 0) return;
    ::unlink(part.c_str());
    throw base::MeasurementError(fmt::format("cannot write {}: {}", path.string(), base::errno_text(error)));
  };
  std::error_code ignored;  // the open reports it
  fs::create_directory(path.parent_path(), ignored);
  base::FileDescriptor file(::open(part.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  check(file.valid() ? 0 : file.error());
  base::Bytes unflushed = 0;
  const bool whole = make([&](std::string_view piece) {
    check(file.write_all(piece));
    bytes += piece.size();
    // One flush of a huge file would look like a hang.
    if ((unflushed += piece.size()) >= 64 * base::kMiB && std::exchange(unflushed, 0) > 0)
      check(::fdatasync(file.get()) == 0 ? 0 : errno);
    return !stop;
  });
  if (!whole) return ::unlink(part.c_str()), false;
  check(::fdatasync(file.get()) == 0 ? 0 : errno);
  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  check(file.close());
  check(::rename(part.c_str(), path.c_str()) == 0 ? 0 : errno);
  return true;
}

}  // namespace stallmap::data
