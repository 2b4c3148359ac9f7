#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stallmap::world {

/// A network interface that is up and has an IPv4 address. Addresses are in network byte order.
struct Interface {
  std::string name;
  std::uint32_t address = 0;  ///< its first
  std::uint32_t netmask = 0;
  std::uint64_t link_local = 0;  ///< the second half of its fe80:: address; 0 if it has none
  bool on_rdma_port = false;
  bool has_default_route = false;
  /// Another interface is in its subnet, and ARP is set so that either may answer for both.
  bool confusable = false;
  /// It leads nowhere but into this node, as docker0 or the link to a BMC does.
  bool internal = false;
};

/// Those that suit the job's own messages best come first: no RDMA port, and then the default route. Loopback
/// is left out.
std::vector<Interface> list_interfaces();
/// With no address if there is none of that name.
Interface interface_named(const std::string& name);

/// How often the kernel has had no room for another neighbour. While it rises, silence says nothing of a path.
std::uint64_t neighbour_overflows();

/// So many neighbours are asked at once. The kernel's stock table holds 1,024 for all interfaces together.
inline constexpr std::size_t kMostNeighbours = 512;

}  // namespace stallmap::world
