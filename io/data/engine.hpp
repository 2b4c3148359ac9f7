#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/immovable.hpp"
#include "base/units.hpp"

namespace stallmap::data {

struct Transfer {
  base::Bytes offset = 0;
  std::byte* data = nullptr;
  base::Bytes size = 0;
  /// It is whole once so many bytes have moved. A direct read at a file's end must ask for more than there is.
  base::Bytes needed = 0;
};

/// The work that an engine goes through. A slot is one of its places for a transfer in flight.
class Transfers {
 public:
  using Clock = std::chrono::steady_clock;

  virtual ~Transfers() = default;
  /// Nothing once there is no more to begin.
  virtual std::optional<Transfer> next(std::size_t slot, Clock::time_point now) = 0;
  /// If it throws a base::Error, the engine passes that on once nothing is in flight.
  virtual void done(std::size_t slot, const Transfer& transfer, Clock::time_point began,
                    Clock::time_point now) = 0;
};

struct TransferError {
  int code = 0;  ///< errno, or 0 at the file's end
  base::Bytes offset = 0;
};

/// A way to move bytes between files and host memory. Each thread has its own, for any number of files.
class Engine : base::Immovable {
 public:
  struct File {
    int descriptor = -1;
    bool writes = false;
    bool direct = false;
  };

  virtual ~Engine() = default;
  /// Blocks until there are no more transfers, or one has failed.
  [[nodiscard]] virtual std::optional<TransferError> run(const File& file, Transfers& transfers) = 0;
};

struct EngineKind {
  const char* name;
  /// The slots with which it reads a data set.
  unsigned read_depth;
  /// Whether other threads than the caller's may do the reading.
  bool asynchronous;
  /// It uses up to `depth` slots. Throws a UsageError that ends with `advice` if it cannot be had here.
  std::unique_ptr<Engine> (*make)(unsigned depth, const std::string& advice);
};

const EngineKind& posix_engine();
/// CMake picks the definition: uring/, or without_uring.cpp.
const EngineKind& uring_engine();

/// The first is the default.
std::span<const EngineKind* const> engines();

/// Of engines() or formats().
template <class Kind>
std::vector<std::string> names_of(std::span<const Kind* const> kinds) {
  std::vector<std::string> names;
  for (const Kind* kind : kinds) names.emplace_back(kind->name);
  return names;
}

/// For a thread that reads a data set. Throws a UsageError if it cannot be had here.
std::unique_ptr<Engine> make_read_engine(const EngineKind& kind);

}  // namespace stallmap::data
