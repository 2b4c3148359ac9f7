#pragma once

#include <vector>

// A round-robin tournament: every pair of n nodes meets once in n - 1 rounds, or in n if n is odd.
namespace stallmap::collectives {

int round_count(int nodes);

/// -1 if the node sits the round out.
int partner_in(int round, int node, int nodes);

/// All rounds, in an order whose every beginning is spread over the tournament. So a schedule that is cut short
/// still has near and far pairs.
std::vector<int> spread_rounds(int nodes);

/// The rounds of a sparse schedule: enough to tell a slow host from its partners, and growing as log n.
int sparse_round_count(int nodes);

}  // namespace stallmap::collectives
