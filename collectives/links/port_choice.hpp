#pragma once

#include <string>
#include <vector>

#include "device/locality.hpp"
#include "record/inventory_rows.hpp"

// Which of one node's ports carry its compute traffic. These are pure functions.
namespace stallmap::links {

struct NodeNics {
  struct Gpu {
    std::string pci_address{};
    device::PciPlace place{};
  };
  struct Driver {
    int rank = 0;
    Gpu gpu{};  ///< with no address if the rank has none
  };
  struct Nic {
    record::PortRow port;
    device::PciPlace place{};
    bool addressed = false;   ///< its interface has an IPv4 address
    bool confusable = false;  ///< as in world::Interface
  };
  std::string host;
  std::vector<Driver> ranks{};
  std::vector<Nic> nics{};   ///< RDMA ports, and Ethernet ports that have an address
  std::vector<Gpu> gpus{};   ///< all that sysfs shows
  std::string site_ports{};  ///< NCCL_IB_HCA
};

/// An RDMA port, or one of Slingshot's.
inline bool is_fabric_port(const record::PortRow& port) {
  return is_rdma(port) || !port.fabric.empty();
}

/// A name matches a port ("mlx5_0:1") or all ports of a device ("mlx5_0").
bool is_named(const record::PortRow& port, const std::string& name);

/// Higher for two devices with more PCIe bridges in common, and then for those on one NUMA node.
int closeness(const device::PciPlace& one, const device::PciPlace& other);

struct PortChoice {
  std::vector<const NodeNics::Nic*> ports;
  std::vector<std::string> reasons;
};

/// The ports `named`; or else, with `fabric`, the RDMA ports that show the signs of compute ports; or else the
/// plain ones. A port that is down is chosen only if something shows that it is meant to be up.
PortChoice choose_ports(const NodeNics& node, const std::vector<std::string>& named, bool fabric);

}  // namespace stallmap::links
