#pragma once

#include <cstddef>
#include <vector>

namespace stallmap::attribution {

using ByRankAndStep = std::vector<std::vector<double>>;

/// Takes out of these like ranks' compute what their batches' sizes explain. What is left differs between them
/// only as far as they differ on batches of the same size.
void even_out(const std::vector<std::size_t>& ranks, const ByRankAndStep& sizes, ByRankAndStep& computes);

}  // namespace stallmap::attribution
