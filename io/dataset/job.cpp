#include "io/dataset/job.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "base/text.hpp"
#include "io/dataset/rows.hpp"
#include "session/sampling.hpp"
#include "world/placement.hpp"

namespace stallmap::dataset {
namespace {

namespace fs = std::filesystem;

/// Returns whether it holds a part of this set.
bool check_folder(const std::string& folder, const workload::DataSpec& spec) {
  if (folder.find("://") != std::string::npos)
    throw base::UsageError(fmt::format(
        "{} is in an object store, and stallmap writes only to file systems; give --data a folder", folder));
  const std::optional<data::Manifest> manifest = data::read_manifest(folder);
  if (manifest && manifest->description == spec.description()) return true;
  if (manifest && !manifest->description.empty()) {
    throw base::UsageError(
        fmt::format("{} holds another data set ({}); give --data a new folder, or remove that one", folder,
                    base::join(base::split(base::trim(manifest->description), '\n'), ", ")));
  }
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (const std::string name = entry.path().filename(); name != data::kManifestName && name != "lost+found")
      throw base::UsageError(
          fmt::format("{} is not empty (it holds {}), and stallmap did not fill it; give --data a new folder",
                      folder, name));
  }
  return false;
}

void check_space(const std::string& folder, const workload::DataSpec& spec, double files) {
  struct statvfs space {};
  fs::path existing = fs::absolute(folder);
  while (::statvfs(existing.c_str(), &space) != 0 && existing.has_relative_path())
    existing = existing.parent_path();
  const double needed =
      files * static_cast<double>(base::round_up(static_cast<base::Bytes>(spec.file_bytes()), 4096));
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

/// Returns whether it finished.
bool write_file(const fs::path& path, const workload::DataSpec& spec, std::uint64_t number,
                std::atomic<std::uint64_t>& bytes, const base::Workers::StopFlag& stop) {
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
  const bool whole = spec.make_file(number, [&](std::string_view piece) {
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

}  // namespace

struct DatasetJob::Tally {
  std::atomic<std::uint64_t> next = 0;
  std::atomic<std::uint64_t> kept = 0;
  std::atomic<std::uint64_t> written = 0;
  std::atomic<std::uint64_t> bytes = 0;
};

std::shared_ptr<DatasetJob::Tally> DatasetJob::go_through_files(bool write, double bytes_to_write) {
  auto tally = std::make_shared<Tally>();
  const auto rank = static_cast<std::uint64_t>(world_->rank());
  const auto ranks = static_cast<std::uint64_t>(world_->size());
  base::Workers workers(threads_, [=, folder = fs::path(request_.data), spec = request_.spec](
                                      int /*index*/, const base::Workers::StopFlag& stop) {
    for (std::uint64_t file = 0; !stop && (file = tally->next++ * ranks + rank) < spec.files;) {
      const fs::path path = folder / spec.file_name(file);
      std::error_code absent;
      if (fs::file_size(path, absent) >= spec.least_bytes(file) && !absent) {
        ++tally->kept;
      } else if (write && write_file(path, spec, file, tally->bytes, stop)) {
        ++tally->written;
      }
    }
  });
  const base::Stopwatch watch;
  std::uint64_t seen = 0;
  base::TimePoint moved = base::now();
  for (base::Seconds next_note = std::chrono::seconds(1);;) {
    workers.await(std::chrono::milliseconds(100));
    const bool done = workers.finished();
    if (const std::uint64_t progress = tally->next + tally->bytes;
        std::exchange(seen, progress) != progress || done)
      moved = base::now();
    if (base::now() - moved > world_->timeout())
      throw base::MeasurementError(fmt::format("nothing could be written in {} for {}; is its mount stuck?",
                                               request_.data, base::format_duration(world_->timeout())));
    if (write && request_.time && session_->elapsed() > *request_.time) workers.request_stop();
    if (world_->min(done ? 1 : 0) > 0) return tally;
    const double bytes = world_->sum(static_cast<double>(tally->bytes));
    if (bytes == 0 || watch.wall() < next_note) continue;
    next_note = watch.wall() +
                std::clamp<base::Seconds>(watch.wall() / 4, std::chrono::seconds(2), std::chrono::seconds(60));
    const double rate = bytes / watch.wall().count();
    session_->announce(fmt::format(
        "wrote {} of {} ({}), at {}/s; about {} to go", base::format_size(bytes),
        base::format_size(bytes_to_write), base::format_percent(std::min(bytes / bytes_to_write, 1.0)),
        base::format_size(rate),
        base::format_duration(base::Seconds(std::ceil(std::max(bytes_to_write - bytes, 0.0) / rate)))));
  }
}

double DatasetJob::inspect() {
  const auto on_root = [&](const std::function<bool()>& work) {
    return !world_
                ->on_root([&] {
                  return session::off_main_thread(
                      *world_, "the data folder " + request_.data,
                      [work](const auto& /*stop*/) { return std::string(work() ? "yes" : ""); });
                })
                .empty();
  };
  const workload::DataSpec& spec = request_.spec;
  const bool begun = on_root([folder = request_.data, spec] { return check_folder(folder, spec); });
  const double missing = static_cast<double>(spec.files) -
                         (begun ? world_->sum(static_cast<double>(go_through_files(false, 0)->kept)) : 0);
  on_root([folder = request_.data, spec, missing] { return check_space(folder, spec, missing), true; });
  return missing * spec.file_bytes();
}

void DatasetJob::run() {
  world_->agree("looking at the nodes", [&] { world::find_placement(*world_, session_->record()); });
  const std::string& folder = request_.data;
  double bytes = 0;
  world_->agree("looking at the folder", [&] {
    bytes = inspect();
    world_->on_root([&] {
      manifest_ = session::off_main_thread(*world_, "the data folder " + folder,
                                           [folder, text = request_.spec.description()](const auto& /*stop*/) {
                                             return std::make_shared<data::ManifestWriter>(folder, text);
                                           });
      return std::string();
    });
    // A network file system can take a moment to show a new file.
    for (int tries = 0; !session::off_main_thread(*world_, "the data folder " + folder,
                                                  [folder](const auto& /*stop*/) {
                                                    return base::names_in(folder),
                                                           data::read_manifest(folder).has_value();
                                                  });
         ++tries) {
      if (tries == 10)
        throw base::UsageError(
            fmt::format("{} is not the folder that rank 0 sees; for a disk of each node's own, run stallmap "
                        "dataset on each node alone",
                        folder));
      session::pause(*world_, world_->timeout() / 40);
    }
  });
  double present = 0;
  session_->measure(kDatasetProbe, "writing the data set", [&] {
    const base::Stopwatch watch;
    const std::shared_ptr<Tally> tally = go_through_files(true, bytes);
    present = world_->sum(static_cast<double>(tally->kept + tally->written));
    if (manifest_ && present == static_cast<double>(request_.spec.files))
      session::off_main_thread(
          *world_, "the data folder " + folder,
          [manifest = manifest_](const auto& /*stop*/) { return manifest->finish(), true; });
    const DatasetRow row{world_->rank(), record::whole(tally->written), record::whole(tally->bytes),
                         record::whole(tally->kept), watch.wall().count()};
    return session::Result{
        "write", {{"threads", std::int64_t{threads_}}}, {{"ranks", record::to_table(std::vector{row})}}};
  });
}

std::vector<record::Finding> DatasetJob::dry_run() {
  try {
    inspect();
  } catch (const base::UsageError& error) {
    const bool space = std::string_view(error.what()).starts_with("the data set needs");
    return session::refusal(space ? "too_large" : "data_unusable", error.what());
  }
  return {};
}

}  // namespace stallmap::dataset
