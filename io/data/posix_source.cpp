#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <mutex>

#include "base/error.hpp"
#include "io/data/cache_proof.hpp"
#include "io/data/cold_file.hpp"
#include "io/data/listing.hpp"

namespace stallmap::data {
namespace {

/// The kernel's count of bytes read from storage, from one look to the next.
class KernelCount {
 public:
  using Counter = std::optional<base::Bytes> (*)();

  explicit KernelCount(Counter counter) : counter_(counter), last_(counter()) {}
  std::optional<base::Bytes> lap() {
    const std::lock_guard lock(mutex_);
    const std::optional<base::Bytes> before = std::exchange(last_, counter_());
    return before && last_ ? std::optional(*last_ - *before) : std::nullopt;
  }

 private:
  Counter counter_;
  std::mutex mutex_;
  std::optional<base::Bytes> last_;
};

class PosixReader final : public SourceReader {
 public:
  PosixReader(const Source& source, ColdMethod& method, const EngineKind& kind,
              std::shared_ptr<KernelCount> count)
      : source_(&source),
        method_(&method),
        engine_(make_read_engine(kind)),
        depth_(kind.read_depth),
        count_(std::move(count)) {}

  std::unique_ptr<SourceFile> open(std::string_view name, ReadCost& cost, const Intent& /*intent*/) override {
    return std::make_unique<ColdFile>(source_->path(name), *method_, *engine_, depth_, cost);
  }
  std::optional<base::Bytes> delivered_bytes() override { return count_->lap(); }

 private:
  const Source* source_;
  ColdMethod* method_;
  std::unique_ptr<Engine> engine_;
  unsigned depth_;
  std::shared_ptr<KernelCount> count_;
};

class PosixSource final : public Source {
 public:
  PosixSource(const std::string& folder, const ReadOptions& options)
      : Source(folder), method_(options.method), engine_(options.engine) {}

  void check() const override { check_data_folder(location()); }
  Listing list(const ListingLimits& limits, std::uint64_t seed, record::SkipLog& skipped) const override {
    return list_tree(location(), limits, seed, skipped);
  }
  [[nodiscard]] bool has(std::string_view name) const override {
    return ::access(path(name).c_str(), F_OK) == 0;
  }
  [[nodiscard]] Attempt<base::Bytes> size(std::string_view name) const override {
    struct stat status {};
    const std::string whole = path(name);
    if (::stat(whole.c_str(), &status) != 0) return {.problem = base::errno_text(errno)};
    return {.value = static_cast<base::Bytes>(status.st_size)};
  }
  [[nodiscard]] Attempt<std::string> peek(std::string_view name, base::Bytes offset,
                                          std::size_t count) const override {
    const base::FileDescriptor file(path(name), O_RDONLY | O_NONBLOCK);
    if (!file.valid()) return {.problem = base::errno_text(file.error())};
    std::string bytes(count, '\0');
    std::size_t filled = 0;
    while (filled < count) {
      const ssize_t got =
          ::pread(file.get(), &bytes[filled], count - filled, static_cast<off_t>(offset + filled));
      if (got < 0 && errno != EINTR) return {.problem = base::errno_text(errno)};
      if (got == 0) break;
      if (got > 0) filled += static_cast<std::size_t>(got);
    }
    bytes.resize(filled);
    return {.value = std::move(bytes)};
  }
  [[nodiscard]] std::string storage_of(std::string_view name) const override {
    return file_system_of(path(name)).name;
  }

  std::unique_ptr<SourceReader> reader() override {
    return std::make_unique<PosixReader>(*this, method_, *engine_, kernel_count());
  }
  [[nodiscard]] ReadProof prove(std::string_view name, const ReadCost& cost,
                                std::optional<base::Bytes> delivered) const override {
    const FileSystem::Kind kind = file_system_of(path(name)).kind;
    const bool all_direct = cost.direct_bytes == cost.bytes;
    return {.method = kind == FileSystem::Kind::memory         ? "memory"
                      : method_.wished == ReadMethod::cached   ? "cached"
                      : method_.wished == ReadMethod::buffered ? "buffered"
                      : all_direct                             ? "direct"
                      : cost.direct_bytes == 0                 ? "evict"
                                                               : "mixed",
            .engine = engine_->name,
            .cached_fraction = cached_fraction({.file_system = kind,
                                                .all_direct = all_direct,
                                                .stored_bytes = cost.stored_bytes,
                                                .kernel_bytes = delivered})};
  }

 private:
  /// The kernel may do an asynchronous read on a thread of its own, so such readers share the process's count.
  std::shared_ptr<KernelCount> kernel_count() {
    if (!engine_->asynchronous) return std::make_shared<KernelCount>(kernel_read_bytes);
    const std::lock_guard lock(mutex_);
    std::shared_ptr<KernelCount> count = process_count_.lock();
    if (!count) process_count_ = count = std::make_shared<KernelCount>(process_read_bytes);
    return count;
  }

  ColdMethod method_;
  const EngineKind* engine_;
  std::mutex mutex_;
  std::weak_ptr<KernelCount> process_count_;
};

}  // namespace

std::unique_ptr<Source> open_posix_source(const std::string& folder, const ReadOptions& options) {
  return std::make_unique<PosixSource>(folder, options);
}

}  // namespace stallmap::data
