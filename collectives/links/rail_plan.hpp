#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/links/rows.hpp"
#include "record/inventory_rows.hpp"

// Which ports form each rail, and which rank drives each. These are pure functions.
namespace stallmap::links {

struct NodeNics {
  struct Driver {
    int rank = 0;
    std::string mpi_pin{};      ///< the port that its MPI was tied to; empty if none
    std::string gpu_bridges{};  ///< the PCI path to its GPU
  };
  struct Nic {
    record::PortRow port;
    std::string bridges{};  ///< the PCI path to it
  };
  std::string host;
  std::vector<Driver> ranks{};
  std::vector<Nic> nics{};  ///< RDMA ports, and Ethernet ports that have an address
};

/// The link layer that most of the RDMA ports that are up have. Ports of another cannot reach those.
std::optional<std::string> main_link_layer(const std::vector<record::PortRow>& ports);

/// The ports that `links` is to test: those `named`, or else the RDMA ports of `link_layer`, or if there is
/// none the plain ones. A name matches a port ("mlx5_0:1") or all ports of a device ("mlx5_0").
bool is_wanted(const record::PortRow& port, const std::vector<std::string>& named,
               const std::optional<std::string>& link_layer);

/// A row for each node on each rail, in the order of the rails. A rail needs a port that is up on two nodes, or
/// on one of two. Ports are matched by name, or by their order where the nodes name them differently.
std::vector<RailPortRow> plan_rails(const std::vector<NodeNics>& nodes, const std::vector<std::string>& named,
                                    bool gpus);

}  // namespace stallmap::links
