#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "record/inventory_rows.hpp"

// A node's NIC ports and their counters, as any user may read them.
namespace stallmap::world {

/// The ports under `sysfs`/class, without their host. `slurm_leaf` is given to a port only if it is the
/// node's only one: Slurm names one switch for a node, but each rail has its own.
std::vector<record::PortRow> list_ports(const std::string& sysfs, const std::string& slurm_leaf);

/// The leaf switch in SLURM_TOPOLOGY_ADDR. Empty if there is none, or if a dot in a name makes it ambiguous.
std::string leaf_switch(const std::string& address, const std::string& pattern);

/// Bytes since the port came up, whoever sent them. -1 where the port does not count.
struct Traffic {
  std::int64_t sent = -1;
  std::int64_t received = -1;

  [[nodiscard]] Traffic since(const Traffic& before) const;
};

Traffic read_traffic(const record::PortRow& port, const std::string& root = "");

/// The counters of errors, retransmissions and congestion that the port has, by the kernel's names. For a plain
/// Ethernet port that includes the whole node's TCP retransmissions.
using Counters = std::map<std::string, std::int64_t>;
Counters read_trouble_counters(const record::PortRow& port, const std::string& root = "");

}  // namespace stallmap::world
