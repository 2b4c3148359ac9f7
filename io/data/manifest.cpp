#include "io/data/manifest.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <cerrno>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/data/s3/new_object.hpp"

namespace stallmap::data {
namespace {

constexpr std::string_view kLastLine = "state = complete\n";

constexpr std::string_view kLastLineName = ".stallmap-dataset-complete";

int create(const std::string& folder, const std::string& path) {
  std::error_code ignored;  // the open reports it
  std::filesystem::create_directories(folder, ignored);
  return ::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

class ManifestFile final : public ManifestWriter {
 public:
  ManifestFile(const std::string& folder, const std::string& description)
      : path_(folder + "/" + kManifestName), file_(create(folder, path_)) {
    if (!file_.valid())
      throw base::UsageError(fmt::format("cannot write in {}: {}; give --data another folder", folder,
                                         base::errno_text(file_.error())));
    // Some file systems have no locks, which must not stop the only writer.
    if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      throw base::UsageError(fmt::format("another job is writing a data set in {}; wait for it", folder));
    const bool described = read_manifest(*open_source(folder)).value_or(Manifest{}).description == description;
    if (::ftruncate(file_.get(), described ? std::ssize(description) : 0) != 0)
      throw base::MeasurementError(fmt::format("cannot write {}: {}", path_, base::errno_text(errno)));
    append(described ? "" : description);
  }
  void finish() override { append(kLastLine); }

 private:
  void append(std::string_view text) {
    int error = file_.write_all(text);
    if (error == 0 && ::fsync(file_.get()) != 0) error = errno;
    if (error != 0)
      throw base::MeasurementError(fmt::format("cannot write {}: {}", path_, base::errno_text(error)));
  }

  std::string path_;
  base::FileDescriptor file_;
};

class ManifestObjects final : public ManifestWriter {
 public:
  ManifestObjects(const std::string& folder, const std::string& description)
      : path_(folder), bucket_(std::make_shared<Bucket>(path_.bucket)) {
    put_unless_there(kManifestName, description);
  }
  void finish() override { put_unless_there(kLastLineName, kLastLine); }

 private:
  void put_unless_there(std::string_view name, std::string_view text) {
    if (!bucket_->size(path_.below(name)).problem.empty()) NewObject(bucket_, path_.below(name)).put(text);
  }

  ObjectPath path_;
  std::shared_ptr<Bucket> bucket_;
};

}  // namespace

std::string Manifest::value(const std::string& name) const {
  for (const std::string& line : base::split(description, '\n')) {
    if (line.starts_with(name + " = ")) return line.substr(name.size() + 3);
  }
  return "";
}

std::optional<Manifest> read_manifest(const Source& source) {
  auto [text, problem] = source.peek(kManifestName, 0, 4096);
  if (!problem.empty()) return std::nullopt;
  if (in_object_store(source.location())) text += source.peek(kLastLineName, 0, 4096).value;
  const bool complete = text.ends_with(kLastLine);
  return Manifest{.description = text.substr(0, text.size() - (complete ? kLastLine.size() : 0)),
                  .complete = complete};
}

void refuse_unfinished_set(const Source& source) {
  if (const auto manifest = read_manifest(source); manifest && !manifest->complete) {
    throw base::UsageError(
        fmt::format("the data set in {} is only partly written; run the same stallmap dataset command again, "
                    "which goes on where it stopped",
                    source.location()));
  }
}

std::unique_ptr<ManifestWriter> begin_manifest(const std::string& folder, const std::string& description) {
  if (in_object_store(folder)) return std::make_unique<ManifestObjects>(folder, description);
  return std::make_unique<ManifestFile>(folder, description);
}

}  // namespace stallmap::data
