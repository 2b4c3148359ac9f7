#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/workers.hpp"
#include "io/data/engine.hpp"
#include "io/data/file_list.hpp"
#include "io/data/s3/request_counts.hpp"
#include "record/skip_log.hpp"

namespace stallmap::data {

enum class ReadMethod {
  automatic,  ///< direct, until a file system refuses it; then evict
  direct,     ///< O_DIRECT
  evict,      ///< drop the file from the page cache, then read it through the cache
  cached,     ///< through the page cache, as it is
  buffered,   ///< as evict, in the small reads of Python's files and of Pillow, which set the read-ahead going
};

struct ReadOptions {
  ReadMethod method = ReadMethod::automatic;
  const EngineKind* engine = &posix_engine();
};

struct ListingLimits {
  std::size_t most_files = 500'000;
  std::size_t most_name_bytes = std::size_t{8} << 20U;
  /// A subfolder to leave out, as "valid/".
  std::string held_out{};
  /// Asked now and then. The listing goes on regardless until it has found a file.
  std::function<bool()> out_of_time = [] { return false; };
};

struct Listing {
  FileList files;
  bool complete = true;
};

/// What was asked of the storage.
struct ReadCost {
  base::Bytes bytes = 0;
  base::Bytes stored_bytes = 0;  ///< see ReadEvidence
  base::Bytes direct_bytes = 0;
  base::Seconds open_time{};
  base::Seconds whole_time{};
  base::Seconds idle_time{};  ///< the part of that before a store's first bytes
  RequestCounts requests{};
};

/// What a reader may be told when it opens a file.
struct Intent {
  base::Bytes first_read = 0;  ///< from the file's start
  base::Workers::StopFlag stop{};
};

/// How reads were made, and what a cache on this node had to do with them.
struct ReadProof {
  std::string method;
  std::string engine;
  double cached_fraction = NAN;  ///< NaN if nothing proves it
};

/// The answer to a question about a file that may be gone or closed to this user.
template <class Value>
struct Attempt {
  Value value{};
  std::string problem{};  ///< empty if there is a value
};

/// A file that is open for reading. Errors are MeasurementErrors that name it.
class SourceFile : base::Immovable {
 public:
  virtual ~SourceFile() = default;
  [[nodiscard]] virtual base::Bytes size() const = 0;
  /// Reads `count` bytes, or up to the end of the file, or fewer once `stop` is set; returns how many. `offset`
  /// and `into` are aligned to pages, and `into` has room for whole pages.
  virtual base::Bytes read(base::Bytes offset, base::Bytes count, std::byte* into,
                           const base::Workers::StopFlag& stop) = 0;
};

/// What one thread keeps from file to file, such as an engine or a connection. Make it and use it on that
/// thread. It must outlive its files.
class SourceReader : base::Immovable {
 public:
  virtual ~SourceReader() = default;
  /// All that the file does is added to `cost`.
  virtual std::unique_ptr<SourceFile> open(std::string_view name, ReadCost& cost, const Intent& intent) = 0;
  /// Once it has done: what storage delivered, by a count other than our own. Only the sum over the readers
  /// that worked together need be right.
  virtual std::optional<base::Bytes> delivered_bytes() { return std::nullopt; }
};

/// Where a data set lies. Names are relative to it. Any thread may use it, and all of it can block. It must
/// outlive its readers.
class Source : base::Immovable {
 public:
  explicit Source(std::string location) : location_(std::move(location)) {}
  virtual ~Source() = default;

  [[nodiscard]] const std::string& location() const { return location_; }
  [[nodiscard]] std::string path(std::string_view name) const { return (location_ + "/").append(name); }

  /// Throws a UsageError, with the cause and the cure, unless this process can list it.
  virtual void check() const = 0;
  /// Its files, or a random part of them if a limit is met. What is left out goes to `skipped`.
  virtual Listing list(const ListingLimits& limits, std::uint64_t seed, record::SkipLog& skipped) const = 0;
  /// Whether there is such a file or subfolder.
  [[nodiscard]] virtual bool has(std::string_view name) const = 0;
  [[nodiscard]] virtual Attempt<base::Bytes> size(std::string_view name) const = 0;
  /// A small range, up to the file's end, to learn what the file is. It is not measured, and may be cached.
  [[nodiscard]] virtual Attempt<std::string> peek(std::string_view name, base::Bytes offset,
                                                  std::size_t count) const = 0;
  /// What holds the file, such as "lustre".
  [[nodiscard]] virtual std::string storage_of(std::string_view name) const = 0;

  /// How much of a large file to read at first.
  [[nodiscard]] virtual base::Bytes first_chunk() const { return 64 * base::kKiB; }
  /// For the reads that are measured, which keep clear of this node's caches as the options say.
  virtual std::unique_ptr<SourceReader> reader() = 0;
  /// From the sums of some readers' costs and delivered bytes. `name` is one of the files.
  [[nodiscard]] virtual ReadProof prove(std::string_view name, const ReadCost& cost,
                                        std::optional<base::Bytes> delivered) const = 0;

 private:
  std::string location_;
};

/// The kind of source goes by how `location` begins. Nothing is touched yet.
std::unique_ptr<Source> open_source(const std::string& location, const ReadOptions& options = {});

std::unique_ptr<Source> open_posix_source(const std::string& folder, const ReadOptions& options);
std::unique_ptr<Source> open_s3_source(const std::string& location, const ReadOptions& options);

}  // namespace stallmap::data
