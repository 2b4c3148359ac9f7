#include "world/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>

#include "base/files.hpp"
#include "base/text.hpp"
#include "world/ports.hpp"

namespace stallmap::world {
namespace {

bool interface_has(const std::string& name, const char* entry) {
  return ::access(("/sys/class/net/" + name + "/" + entry).c_str(), F_OK) == 0;
}

/// The interfaces that a bridge, a bond or a VLAN is made of, down to the last.
std::vector<std::string> interfaces_below(const std::string& name) {
  std::vector<std::string> all{name};
  for (std::size_t next = 0; next < all.size(); ++next) {
    for (const std::string& entry : base::names_in("/sys/class/net/" + all[next])) {
      if (entry.starts_with("lower_")) all.push_back(entry.substr(6));
    }
  }
  return all;
}

bool arp_tells_apart(const std::string& name) {
  const auto is_set = [&](const char* setting) {
    return std::ranges::any_of(std::array{std::string("all"), name}, [&](const std::string& scope) {
      const std::string value = base::read_kernel_file("/proc/sys/net/ipv4/conf/" + scope + "/" + setting);
      return value == "1" || value == "2";
    });
  };
  return is_set("arp_ignore") || is_set("arp_filter");
}

std::vector<Interface> addressed_interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, ::freeifaddrs);
  const auto ipv4 = [](const sockaddr* any) {
    return reinterpret_cast<const sockaddr_in*>(any)->sin_addr.s_addr;
  };
  std::map<std::string, Interface> found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0 ||
        (entry->ifa_flags & IFF_LOOPBACK) != 0)
      continue;
    // A name with a colon labels a further address.
    if (std::strchr(entry->ifa_name, ':') != nullptr) continue;
    Interface& own = found.try_emplace(entry->ifa_name, Interface{entry->ifa_name}).first->second;
    if (entry->ifa_addr->sa_family == AF_INET && own.address == 0) {
      own.address = ipv4(entry->ifa_addr);
      own.netmask = entry->ifa_netmask != nullptr ? ipv4(entry->ifa_netmask) : ~0U;
    } else if (entry->ifa_addr->sa_family == AF_INET6) {
      const in6_addr& address = reinterpret_cast<const sockaddr_in6*>(entry->ifa_addr)->sin6_addr;
      if (IN6_IS_ADDR_LINKLOCAL(&address)) std::memcpy(&own.link_local, &address.s6_addr[8], 8);
    }
  }
  std::vector<Interface> all;
  for (const auto& entry : found) {
    if (entry.second.address != 0) all.push_back(entry.second);
  }
  return all;
}

}  // namespace

std::vector<Interface> list_interfaces() {
  std::vector<Interface> all = addressed_interfaces();
  const std::vector<record::PortRow> ports = list_ports("/sys", "");
  const std::string routes = base::read_start("/proc/net/route", 1U << 16U).value_or("");
  for (Interface& own : all) {
    const std::vector<std::string> parts = interfaces_below(own.name);
    own.on_rdma_port = base::read_kernel_file("/sys/class/net/" + own.name + "/type") == "32" ||
                       std::ranges::any_of(ports, [&](const record::PortRow& port) {
                         return std::ranges::count(parts, port.interface) > 0;
                       });
    own.has_default_route = routes.find("\n" + own.name + "\t00000000\t") != std::string::npos;
    own.confusable = !arp_tells_apart(own.name) && std::ranges::any_of(all, [&](const Interface& other) {
      return other.address != own.address && ((other.address ^ own.address) & own.netmask) == 0;
    });
    const bool has_card =
        std::ranges::any_of(parts, [](const std::string& part) { return interface_has(part, "device"); });
    const bool self_assigned = ntohl(own.address) >> 16U == 0xa9fe;
    own.internal =
        !own.has_default_route && (self_assigned || (interface_has(own.name, "bridge") && !has_card));
  }
  std::ranges::stable_sort(
      all, {}, [](const Interface& own) { return std::pair(own.on_rdma_port, !own.has_default_route); });
  return all;
}

std::uint64_t neighbour_overflows() {
  std::uint64_t sum = 0;
  // After the heading, each CPU has a line of hexadecimal counts, and table_fulls is the last.
  const std::vector<std::string> lines =
      base::split(base::read_start("/proc/net/stat/arp_cache", 1U << 20U).value_or(""), '\n');
  for (std::size_t line = 1; line < lines.size(); ++line) {
    const std::string counts(base::trim(lines[line]));
    sum += std::strtoull(counts.substr(counts.rfind(' ') + 1).c_str(), nullptr, 16);
  }
  return sum;
}

Interface interface_named(const std::string& name) {
  const std::vector<Interface> all = list_interfaces();
  const auto found = std::ranges::find(all, name, &Interface::name);
  return found != all.end() ? *found : Interface{name};
}

}  // namespace stallmap::world
