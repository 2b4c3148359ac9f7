#pragma once

#include <vector>

#include "attribution/replay.hpp"
#include "attribution/timeline.hpp"

// Which ranks of a real job a stall comes from.
namespace stallmap::attribution {

/// What a cause costs one rank in one step, whether or not a queue hides it.
double job_cost(const Timeline& timeline, record::Resource cause, std::size_t rank, std::size_t step);

/// Ranks of one kind do the same beside their compute: they are of one stage, and all or none load data.
std::size_t kind_of(const Timeline& timeline, std::size_t rank);

/// The ranks at which a cause costs clearly more than at the typical one.
struct Stragglers {
  std::vector<std::size_t> places;  ///< in the timeline
  std::vector<double> speeds;       ///< by place: over the typical one, and 1 for the others. Links have none
  double least_ratio = NAN;         ///< of their speeds to the typical one
  Scale mended;                     ///< with them like the others
};
Stragglers stragglers_of(const Timeline& timeline, record::Resource cause);

/// With its hosts and ranks, if making those like the others would end most of that stall.
record::Limit job_limit(const Timeline& timeline, const QueueModel& model, record::Resource cause);

/// Slow storage, CPUs, GPUs and links, whether or not they limit the job.
void add_job_findings(const Timeline& timeline, const QueueModel& model,
                      std::vector<record::Finding>& findings);

/// Whether these ranks are slow at prep because the workload gives them more of it.
bool given_more_prep(const Timeline& timeline, const std::vector<std::size_t>& places);

/// Whether the other ranks found in the page cache what these had to fetch.
bool cached_elsewhere(const Timeline& timeline, const std::vector<std::size_t>& places);

}  // namespace stallmap::attribution
