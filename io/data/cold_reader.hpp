#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>

#include "base/files.hpp"
#include "base/workers.hpp"
#include "io/data/buffer_pool.hpp"

namespace stallmap::data {

enum class ReadMethod {
  automatic,  ///< direct, until a file system refuses it; then evict
  direct,     ///< O_DIRECT
  evict,      ///< drop the file from the page cache, then read it through the cache
  cached,     ///< through the page cache, as it is
};

/// A sample is held whole in memory.
inline constexpr base::Bytes kLargestSample = base::kGiB;

/// What was asked of the storage.
struct ReadCost {
  base::Bytes bytes = 0;
  base::Bytes stored_bytes = 0;  ///< see ReadEvidence
  base::Bytes direct_bytes = 0;
  base::Seconds open_time{};
  base::Seconds whole_time{};
};

/// What the readers of a data set share: the method, and the buffers. Any thread may use it.
struct ColdReader {
  explicit ColdReader(ReadMethod wished)
      : method(wished), direct(wished == ReadMethod::automatic || wished == ReadMethod::direct) {}

  ReadMethod method;
  std::atomic<bool> direct;  ///< until a file system has refused it
  std::shared_ptr<BufferPool> pool = std::make_shared<BufferPool>();
};

/// A file that is open read-only, and is read past the page cache. Errors are MeasurementErrors that name the
/// path. All that it does is added to `cost`.
class ColdFile {
 public:
  ColdFile(ColdReader& reader, std::string path, ReadCost& cost);

  [[nodiscard]] base::Bytes size() const { return size_; }
  /// Reads `count` bytes, or up to the end of the file, or fewer once `stop` is set; returns how many. `offset`
  /// and `into` are aligned to pages, and `into` has room for whole pages.
  base::Bytes read(base::Bytes offset, base::Bytes count, std::byte* into, const base::Workers::StopFlag& stop);

 private:
  void open();
  /// Opens the file anew if `error` is a refusal of direct I/O, and throws otherwise.
  void fall_back(int error);

  ColdReader* reader_;
  std::string path_;
  ReadCost* cost_;
  bool direct_;
  std::optional<base::FileDescriptor> file_;
  base::Bytes size_ = 0;
  double density_ = 1;  ///< the share that is not holes
};

}  // namespace stallmap::data
