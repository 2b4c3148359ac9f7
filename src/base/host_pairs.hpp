#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

namespace stallmap::base {

/// Numbers directed pairs of hosts in the order in which they first come. A million pairs in a tree of names
/// would take seconds.
class HostPairs {
 public:
  std::size_t number(const std::string& source, const std::string& target) {
    return pairs_.try_emplace(key(source, target), pairs_.size()).first->second;
  }
  bool contains(const std::string& source, const std::string& target) {
    return pairs_.contains(key(source, target));
  }

 private:
  std::uint64_t key(const std::string& source, const std::string& target) {
    const std::uint64_t high = hosts_.try_emplace(source, hosts_.size()).first->second;
    return high << 32U | hosts_.try_emplace(target, hosts_.size()).first->second;
  }

  std::unordered_map<std::string, std::uint64_t> hosts_;
  std::unordered_map<std::uint64_t, std::size_t> pairs_;
};

}  // namespace stallmap::base
