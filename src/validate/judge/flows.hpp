#pragma once

#include <span>

#include "collectives/links/links.hpp"
#include "compare/compare.hpp"
#include "validate/rows.hpp"

// What `validate` brings to the judge of links.
namespace stallmap::validate {

using links::Fabric;
using links::FabricNode;
using links::kReceives;
using links::kSends;
using links::link_threshold::kRetests;

/// The nodes of the record that have those ports, with their leaves and models.
std::vector<FabricNode> fabric_nodes(const record::RunRecord& record,
                                     const std::vector<links::RailPortRow>& ports);

/// What hosts share is retested alone too, and so can fail.
links::Rules link_rules(const compare::Losses& losses);

/// The flows of one round.
void add_flows(Fabric& fabric, std::span<const FlowRow> round);

}  // namespace stallmap::validate
