#pragma once

#include <memory>
#include <optional>

#include "io/data/read_ledger.hpp"
#include "world/world.hpp"

namespace stallmap::data {

/// Collective. F: every rank reads its files with a cold cache and discards it. With a `pace`, a rank reads no
/// faster than that.
FetchRow measure_fetch(world::World& world, base::Seconds duration, const std::shared_ptr<RankFiles>& files,
                       int threads, std::optional<base::SamplesPerSecond> pace);

/// The body of those threads, for a caller that does something else meanwhile.
base::Workers::Body read_and_discard(const std::shared_ptr<RankFiles>& files,
                                     const std::shared_ptr<ReadLedger>& ledger, int threads,
                                     std::optional<base::SamplesPerSecond> pace);

}  // namespace stallmap::data
