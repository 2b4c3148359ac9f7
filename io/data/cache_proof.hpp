#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/units.hpp"

namespace stallmap::data {

struct FileSystem {
  enum class Kind {
    memory,   ///< its files live in the page cache
    counted,  ///< the kernel counts every byte that it reads from storage
    caching,  ///< it can serve a direct read from a cache of its own
    other,
  };
  std::string name = "unknown";
  Kind kind = Kind::other;
};

/// The file system that holds `path`, after following links.
FileSystem file_system_of(const std::string& path);

/// The bytes that the calling thread has had read from storage, by the kernel's count, if it keeps one.
std::optional<base::Bytes> kernel_read_bytes();
/// The same for the whole process, with the threads that have ended and those of io_uring.
std::optional<base::Bytes> process_read_bytes();

struct ReadEvidence {
  FileSystem::Kind file_system = FileSystem::Kind::other;
  bool all_direct = false;
  /// What storage must have delivered if nothing was cached. Holes in files do not count.
  base::Bytes stored_bytes = 0;
  std::optional<base::Bytes> kernel_bytes;
};

/// The share of the bytes that a cache on this node served, or NaN if the evidence proves nothing. It goes by
/// byte counters, because mincore calls every page resident in a file that the user may not write. Caches in
/// a file server cannot be seen from here.
double cached_fraction(const ReadEvidence& evidence);

}  // namespace stallmap::data
