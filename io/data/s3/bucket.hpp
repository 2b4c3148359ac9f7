#pragma once

#include <optional>
#include <vector>

#include "io/data/s3/connections.hpp"
#include "io/data/s3/request_counts.hpp"
#include "io/data/source.hpp"

namespace stallmap::data {

/// The size of a ranged read and of an upload's part, as in AWS's own clients.
inline constexpr base::Bytes kObjectPart = 8 * base::kMiB;

/// A client of one bucket. One thread at a time may use it, and all of it can block. It tries again where that
/// may help. It throws a UsageError where the settings are wrong, and a MeasurementError where the store fails.
class Bucket : base::Immovable {
 public:
  struct Read {
    base::Bytes object_size = 0;
    base::Bytes in_order = 0;  ///< from the offset on
    base::Bytes arrived = 0;   ///< more, if a stop left gaps
    base::Seconds idle{};      ///< before the first byte
  };

  static constexpr const char* kAbsent = "no such object";

  explicit Bucket(const std::string& name);

  /// Returns once each has an answer that is not worth another try, or `stop` is set.
  void send(std::span<Exchange> exchanges, const base::Workers::StopFlag& stop = {});
  /// The same for one, which must succeed unless it has one of the `allowed` statuses.
  Exchange::Answer demand(Exchange exchange, std::initializer_list<long> allowed = {});
  /// Throws what an answer means.
  [[noreturn]] void fail(const Exchange& exchange) const;

  /// The problem is a missing object, or one that is closed to these keys.
  Attempt<base::Bytes> size(const std::string& key);
  /// Fills `into`, or reads to the object's end, in parts of `part` bytes that go at once.
  Attempt<Read> read(const std::string& key, base::Bytes offset, std::span<std::byte> into, base::Bytes part,
                     const base::Workers::StopFlag& stop);

  [[nodiscard]] std::string url(const std::string& key) const;
  /// Since the last call.
  RequestCounts take_counts() { return std::exchange(counts_, {}); }

 private:
  /// Returns whether it is worth another try.
  bool book(const Exchange& exchange);

  std::string name_;
  Account account_;
  std::unique_ptr<Connections> connections_;
  RequestCounts counts_;
  bool reached_ = false;
};

}  // namespace stallmap::data
