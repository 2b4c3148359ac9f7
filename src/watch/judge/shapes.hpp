#pragma once

#include <vector>

#include "attribution/timeline.hpp"
#include "watch/rows.hpp"

namespace stallmap::watch {

/// Takes out of each rank's compute what its batch's size explains, and makes that its `uneven` time. What is
/// left differs between ranks only as far as they differ on batches of the same size.
void separate_uneven_work(const std::vector<std::vector<Costs>>& steps, attribution::Timeline& timeline);

}  // namespace stallmap::watch
