#pragma once

#include "run/training.hpp"
#include "session/session.hpp"
#include "workload/request.hpp"
#include "world/placement.hpp"

namespace stallmap::run {

/// Short probes that follow up on a stage that looks too slow: which host, which property, and whether a change
/// that costs nothing would help. Each is collective.
class Trials {
 public:
  Trials(world::World& world, const workload::Request& request, Training& training,
         const world::Placement& placement)
      : world_(&world), request_(&request), training_(&training), placement_(&placement) {}

  /// Each node exchanges part of the gradient with a few others, over the all-reduce's own transport.
  session::Result links(base::Seconds time, base::Seconds reduce_time, const record::Table& ranks);
  /// `file_time` is the slowest rank's, at the usual number of threads.
  session::Result more_readers(base::Seconds time, base::Seconds file_time);
  /// A few files that this rank has just read through the page cache, in about `time`. Null for files of many
  /// samples, of which the first few would stand for nothing.
  std::shared_ptr<data::RankFiles> warm_files(base::Seconds time);
  /// What a read costs in a later epoch.
  session::Result cached_reads(base::Seconds time);
  /// One thread on each node, which has the memory to itself.
  session::Result one_prep_thread(base::Seconds time);

  /// The prep threads that this rank could run if it were not bound, or used all its CPUs, if each is `blocked`
  /// for that share of its time. Not collective.
  [[nodiscard]] int possible_prep_threads(double blocked) const;
  session::Result more_prep_threads(base::Seconds time, double blocked);

  /// The least time for an all-reduce of one number.
  base::Seconds reduce_latency();

 private:
  [[nodiscard]] bool bound() const;

  world::World* world_;
  const workload::Request* request_;
  Training* training_;
  const world::Placement* placement_;
};

inline constexpr int kLinkRounds = 4;

/// The node that `node` of `nodes` meets in a round, or -1. Partners are near each other in the job, and so
/// mostly under one switch: a thin uplink must not pass for a host's link.
int link_partner(int round, int node, int nodes);

}  // namespace stallmap::run
