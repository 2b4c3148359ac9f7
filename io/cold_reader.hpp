#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>

#include "core/workers.hpp"
#include "io/buffer_pool.hpp"

namespace stallmap::io {

enum class ReadMethod {
  automatic,  ///< direct, until a file system refuses it; then evict
  direct,     ///< O_DIRECT
  evict,      ///< drop the file from the page cache, then read it through the cache
};

/// A file is one sample, held whole in memory.
inline constexpr core::Bytes kLargestSample = core::kGiB;

struct FileData {
  std::shared_ptr<core::AlignedBuffer> buffer;
  core::Bytes file_size = 0;
  core::Bytes bytes_read = 0;    ///< less than the file if it is too large or the read was stopped
  core::Bytes stored_bytes = 0;  ///< see ReadEvidence
  bool direct = false;
  core::Seconds open_time{};
  core::Seconds whole_time{};

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {buffer ? buffer->data() : nullptr, bytes_read};
  }
};

/// Reads whole files, read-only, past the page cache. Any thread may use it.
class ColdReader {
 public:
  explicit ColdReader(ReadMethod method) : method_(method), direct_(method != ReadMethod::evict) {}

  /// Throws a MeasurementError that names the path.
  FileData read(const std::string& path, const core::Workers::StopFlag& stop);

 private:
  /// 0 or errno.
  int attempt(const std::string& path, const core::Workers::StopFlag& stop, FileData& data);

  ReadMethod method_;
  std::atomic<bool> direct_;
  std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>();
};

}  // namespace stallmap::io
