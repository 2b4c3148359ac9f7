#pragma once

#include <string>
#include <vector>

#include "record/inventory_rows.hpp"

namespace stallmap::world {

/// What `validate` compares between nodes and between runs, beyond /nodes and /ports. Any user can read all of
/// it. The rows have no host. What a node does not show is left out.
std::vector<record::FactRow> node_facts(const std::string& root = "");

/// The state of each NIC's PCIe link, which means something only under load.
std::vector<record::FactRow> nic_pcie_facts(const std::string& root = "");

/// From hwloc: the count of GPUs, and how near each is to its nearest RDMA NIC.
std::vector<record::FactRow> affinity_facts();

}  // namespace stallmap::world
