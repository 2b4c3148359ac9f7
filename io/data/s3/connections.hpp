#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "base/units.hpp"
#include "base/workers.hpp"
#include "io/data/s3/account.hpp"

namespace stallmap::data {

/// One request, and the answer to its latest try.
struct Exchange {
  using Pairs = std::map<std::string, std::string>;
  enum class Outcome { not_sent, answered, stopped, broken, unreachable, untrusted };

  struct Answer {
    Outcome outcome = Outcome::not_sent;
    std::string failure{};  ///< the library's words
    long status = 0;
    Pairs headers{};  ///< in lower case
    std::string text{};
    base::Bytes received = 0;  ///< of `into`
    base::Seconds first_byte{};
    base::Seconds time{};
    long connections = 0;
    int sendings = 0;  ///< more than 1 where a kept connection had broken
  };

  const char* method = "GET";
  std::string key{};
  Pairs query{};
  Pairs headers{};  ///< in lower case
  std::string_view body{};
  std::span<std::byte> into{};  ///< for a successful answer; else that goes to `text`
  Answer answer{};
};

inline constexpr std::size_t kRequestsAtOnce = 4;

/// Kept connections to one bucket. One thread at a time may use them.
class Connections : base::Immovable {
 public:
  virtual ~Connections() = default;
  /// Signs and tries each once, kRequestsAtOnce at a time. After `stop`, the first goes on until its answer has
  /// begun.
  virtual void run(std::span<Exchange* const> exchanges, const base::Workers::StopFlag& stop) = 0;
};

/// CMake picks the definition: curl/, or without_curl.cpp. Nothing is contacted yet.
std::unique_ptr<Connections> make_connections(const Account& account, const std::string& bucket);

}  // namespace stallmap::data
