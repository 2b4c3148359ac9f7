#include "io/data/set_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/data/manifest.hpp"
#include "io/data/s3/listing.hpp"
#include "io/data/s3/new_object.hpp"

namespace stallmap::data {

namespace fs = std::filesystem;
namespace {

std::vector<std::string> some_names_in(const std::string& folder) {
  std::vector<std::string> names;
  if (in_object_store(folder)) {
    const ObjectPath path(folder);
    Bucket bucket(path.bucket);
    for (const auto& [key, size] : list_page(bucket, path.below(""), 3).objects) {
      if (key.size() > path.below("").size()) names.push_back(key.substr(path.below("").size()));
    }
    return names;
  }
  std::error_code absent;
  for (fs::directory_iterator entry(folder, absent), end; entry != end && names.size() < 3; ++entry)
    names.push_back(entry->path().filename());
  return names;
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

bool write_set_object(const std::shared_ptr<Bucket>& bucket, const ObjectPath& folder, const std::string& name,
                      const FileMaker& make, std::atomic<std::uint64_t>& bytes,
                      const base::Workers::StopFlag& stop) {
  NewObject object(bucket, folder.below(name));
  std::string pending;
  std::uint64_t parts = 0;
  const auto send = [&](base::Bytes size) {
    if (parts == 0) object.begin();
    object.send(*bucket, parts++, std::array{std::string_view(pending).substr(0, size)});
    bytes += size;
  };
  const bool whole = make([&](std::string_view piece) {
    // Some stores want equal parts. Those of 64 MiB allow an object of 600 GiB.
    constexpr base::Bytes kPart = 64 * base::kMiB;
    for (pending += piece; pending.size() > kPart && !stop; pending.erase(0, kPart)) send(kPart);
    return !stop;
  });
  if (!whole) return false;
  if (parts == 0) return object.put(pending), bytes += pending.size(), true;
  send(pending.size());
  object.finish();
  return true;
}

}  // namespace

bool check_set_folder(const std::string& folder, const std::string& description) {
  const std::optional<Manifest> manifest = read_manifest(*open_source(folder));
  if (manifest && manifest->description == description) return true;
  if (manifest && !manifest->description.empty()) {
    throw base::UsageError(
        fmt::format("{} holds another data set ({}); give --data a new folder, or remove that one", folder,
                    base::join(base::split(base::trim(manifest->description), '\n'), ", ")));
  }
  for (const std::string& name : some_names_in(folder)) {
    if (name != kManifestName && name != "lost+found")
      throw base::UsageError(
          fmt::format("{} is not empty (it holds {}), and stallmap did not fill it; give --data a new folder",
                      folder, name));
  }
  return false;
}

void check_set_room(const std::string& folder, double files, double bytes_each) {
  if (in_object_store(folder)) return;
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
    throw base::UsageError(fmt::format("the data set needs {}, and {} has inodes for {}; give fewer --files",
                                       base::counted(files, "more file"), folder, space.f_favail));
  }
}

bool sees_manifest(const std::string& folder) {
  if (!in_object_store(folder)) base::names_in(folder);
  return read_manifest(*open_source(folder)).has_value();
}

SetWriter set_writer(const std::string& folder) {
  if (!in_object_store(folder)) return std::bind_front(write_set_file, folder);
  const ObjectPath path(folder);
  return std::bind_front(write_set_object, std::make_shared<Bucket>(path.bucket), path);
}

}  // namespace stallmap::data
