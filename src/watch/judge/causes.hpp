#pragma once

#include <vector>

#include "watch/judge/history.hpp"

namespace stallmap::watch {

/// The history by cause, of the ranks `first` and of an even sample of the others.
std::vector<CauseRow> causes_over_time(const History& history, const std::vector<int>& first, bool on_gpus);

}  // namespace stallmap::watch
