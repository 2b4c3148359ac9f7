#pragma once

#include <string>

namespace stallmap::data {

/// How to reach an object store, and as whom. The keys must reach no message.
struct Account {
  std::string scheme;
  std::string authority;  ///< host and port
  std::string base_path;
  bool bucket_in_host = false;
  std::string region;
  std::string key_id;  ///< empty: requests are not signed
  std::string secret;
  std::string token;
  std::string keys_from;  ///< for messages
  std::string certificates;
  int attempts = 10;

  /// From AWS's variables and files, and never from the network. Throws a UsageError.
  static Account find(const std::string& bucket);
  [[nodiscard]] std::string endpoint() const { return scheme + "://" + authority; }
};

}  // namespace stallmap::data
