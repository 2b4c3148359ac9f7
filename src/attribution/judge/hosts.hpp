#pragma once

#include <string>
#include <vector>

#include "attribution/evidence.hpp"
#include "attribution/replay.hpp"
#include "record/outliers.hpp"

namespace stallmap::attribution {

/// The share of its like parts' speed under which a part is slow.
double slow_line(record::Resource resource);

/// A rank's mean cost in the steps, for a batch of the mean size.
double cost_in_steps(const Timeline& timeline, const QueueModel& model, record::Resource resource,
                     std::size_t rank);
/// The hosts', likewise.
record::LikeParts<std::string> hosts_in_steps(const Timeline& timeline, const QueueModel& model,
                                              record::Resource resource);

/// Ranks that are clearly slower at storage, the CPU or the GPU than the typical host, whether or not that
/// costs anything.
std::vector<int> slow_ranks(const Evidence& evidence, const QueueModel& model, record::Resource resource);

/// The hosts of some ranks, in order.
std::vector<std::string> hosts_of(const std::vector<record::RankRow>& all, const std::vector<int>& ranks);

/// The slow hosts, if making them like the others would speed the job up once its other stalls were gone.
std::vector<std::string> culprits(const Evidence& evidence, const QueueModel& model, const Scale& scale,
                                  record::Resource resource);

/// Whether the job's quota or binding leaves each of these hosts fewer CPUs than the typical one, and too few
/// to keep up with its GPUs. Their hardware need not be at fault then.
bool given_too_few_cpus(const Timeline& timeline, const std::vector<std::string>& hosts);

/// A sentence on what, other than their hardware, could make these hosts slow at storage or the CPU.
std::string other_explanation(const Timeline& timeline, record::Resource resource,
                              const std::vector<std::string>& hosts);

/// The median GPU's compute, by the first rung if there is one.
double median_compute(const Evidence& evidence);

/// Whether every GPU waits for its copies.
bool all_wait_for_copies(const Timeline& timeline);

/// Ranks that are each bound to one core, though their node has more to give.
std::vector<int> ranks_bound_to_one_core(const std::vector<record::NodeRow>& nodes,
                                         const std::vector<record::RankRow>& ranks);

/// Whether every rank has a whole CPU more than it has prep threads. Those are by rank, or unknown.
bool has_idle_cpus(const std::vector<record::RankRow>& ranks, const std::vector<double>& prep_threads);
bool has_idle_cpus(const Timeline& timeline);

}  // namespace stallmap::attribution
