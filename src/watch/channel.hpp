#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>

#include "base/files.hpp"

namespace stallmap::watch {

/// A file of numbers that a process of the job keeps mapped. recorder/stallmap_recorder/shared_files.py has the
/// other side of the layout.
class Channel : base::Immovable {
 public:
  /// Places in the header. The recorder writes the first eight, the wrapper the looks, and the sampler kAsked.
  enum Place : std::size_t {
    kRows,
    kCalls,
    kFetching,
    kParent,
    kBeat,
    kPhase,
    kThread,
    kThreadIdent,
    kLooks,
    kAsked = 12,
    kLatestLook,  ///< one more than the Look; 0 if it ran
    kHeader = 16
  };
  static constexpr std::size_t kKindsOfLook = 4;
  static constexpr std::size_t kStepCapacity = 4096;
  static constexpr std::size_t kCallCapacity = 512;
  static constexpr std::size_t kCallColumns = 5;
  static constexpr std::int64_t kExchangeCapacity = 32768;
  static constexpr std::size_t kExchangeColumns = 11;

  /// With no numbers if it cannot be mapped.
  explicit Channel(const std::string& path);
  ~Channel();

  [[nodiscard]] std::size_t size() const { return numbers_.size(); }
  /// 0 beyond the end.
  [[nodiscard]] double at(std::size_t place) const;
  /// A count; 0 for what is none.
  [[nodiscard]] std::int64_t count(std::size_t place) const;
  void put(std::size_t place, double value);
  void add_one(std::size_t place) { put(place, at(place) + 1); }
  /// The process that writes it, by its number here even if it is in a container; 0 once it has ended.
  [[nodiscard]] pid_t owner() const;

 private:
  base::FileDescriptor file_;
  std::span<double> numbers_;
};

/// Whether it is a channel's name, "ROLE-NAMESPACE-PID".
bool is_channel(const std::string& name, const char* role);
/// With the files beside it.
void remove_channel(const std::string& path);

}  // namespace stallmap::watch
