#pragma once

#include "pipeline/rig.hpp"
#include "pipeline/schedule.hpp"
#include "probe/session.hpp"
#include "world/placement.hpp"

namespace stallmap::pipeline {

/// Short probes that follow up on a stage that looks too slow: which host, which property, and whether a change
/// that costs nothing would help. Each is collective.
class Trials {
 public:
  Trials(world::World& world, const Request& request, Rig& rig, const world::Placement& placement)
      : world_(&world), request_(&request), rig_(&rig), placement_(&placement) {}

  /// Each node exchanges part of the gradient with a few others, over the all-reduce's own transport.
  probe::Result links(core::Seconds time, core::Seconds reduce_time, const core::Table& ranks);
  /// `file_time` is the slowest rank's, at the usual number of threads.
  probe::Result more_readers(core::Seconds time, core::Seconds file_time);
  /// One thread on each node, which has the memory to itself.
  probe::Result one_prep_thread(core::Seconds time);

  /// The prep threads that this rank could run if it were not bound, or used all its CPUs. Not collective.
  [[nodiscard]] int possible_prep_threads() const;
  probe::Result more_prep_threads(core::Seconds time);

  /// The least time for an all-reduce of one number.
  core::Seconds reduce_latency();

 private:
  [[nodiscard]] bool bound() const;

  world::World* world_;
  const Request* request_;
  Rig* rig_;
  const world::Placement* placement_;
};

inline constexpr int kLinkRounds = 4;

/// The node that `node` of `nodes` meets in a round, or -1. Partners are near each other in the job, and so
/// mostly under one switch: a thin uplink must not pass for a host's link.
int link_partner(int round, int node, int nodes);

}  // namespace stallmap::pipeline
