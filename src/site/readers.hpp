#pragma once

#include <string>
#include <vector>

#include "site/rows.hpp"

namespace stallmap::site {

/// The cables between hosts and switches in the output of ibnetdiscover. Throws a UsageError if there are none,
/// or if a host's port cannot be read.
std::vector<CableRow> parse_ibnetdiscover(const std::string& text, const std::string& path);

/// The cables between switches in it, once from each end.
std::vector<TrunkRow> parse_trunks(const std::string& text);

/// A GUID without its colons, its 0x and its leading zeros, which tools write differently.
std::string plain_guid(std::string_view guid);

struct Topology {
  TopologyRow totals;
  std::vector<SwitchRow> switches;
  std::vector<LeafRow> leaves;
};

/// Slurm's topology.conf (tree or block), topology.yaml, or the output of `scontrol show topology`. Of several
/// topologies in a YAML file it takes `wanted`, or else the default. Throws a UsageError that gives the line.
Topology parse_topology(const std::string& text, const std::string& path, const std::string& wanted = "");

}  // namespace stallmap::site
