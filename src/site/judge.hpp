#pragma once

#include <map>
#include <string>

#include "record/diagnosis.hpp"

namespace stallmap::site {

record::Diagnosis diagnose_topology(const record::RunRecord& record);

std::string topology_text(const record::RunRecord& record, const record::Diagnosis& diagnosis);

/// Each node's leaf, from --topology, or else from Slurm's environment. Nodes whose leaf is unknown are left
/// out.
std::map<std::string, std::string> leaves_of(const record::RunRecord& record);
/// The same, but none where Slurm's topology is of blocks. A block can be an NVLink domain, and says nothing of
/// the network's switches.
std::map<std::string, std::string> leaf_switches_of(const record::RunRecord& record);

}  // namespace stallmap::site
