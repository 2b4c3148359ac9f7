#pragma once

#include <optional>
#include <vector>

#include "hang/rows.hpp"

namespace stallmap::hang {

enum class Cause { dead, storage, stuck, gpu, mismatch, network, unknown };

/// Where some of a hang's waits end.
struct Origin {
  Cause cause = Cause::unknown;
  std::vector<int> ranks{};
  /// Whether `ranks` are at fault, and not only those that it shows at.
  bool named = true;
  std::optional<OpenCallRow> call{};      ///< in which others wait
  std::optional<OpenCallRow> own_call{};  ///< of a mismatch: what `ranks` called
  std::vector<int> waiting{};             ///< in `call`
};

/// Follows every wait, through all groups, to a rank that waits for nobody. None if nothing waits and no rank
/// says for how long it has stood still. A rank that has no row is silent.
std::vector<Origin> origins_of(const Scene& scene);

}  // namespace stallmap::hang
