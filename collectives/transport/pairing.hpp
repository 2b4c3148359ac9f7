#pragma once

#include <vector>

// A round-robin tournament: every pair of n nodes meets once in n - 1 rounds, or in n if n is odd.
namespace stallmap::transport {

int round_count(int nodes);

/// -1 if the node sits the round out. Rounds -1 and -2 are no part of the tournament: in them each node meets
/// its two neighbours in the list, one of which is on its own leaf.
int partner_in(int round, int node, int nodes);

/// All rounds, in an order whose every beginning is spread over the tournament. So a schedule that is cut short
/// still has near and far pairs.
std::vector<int> spread_rounds(int nodes);

/// Enough rounds to tell a slow host from its partners and from a narrow uplink. They grow as log n.
std::vector<int> sparse_rounds(int nodes);

}  // namespace stallmap::transport
