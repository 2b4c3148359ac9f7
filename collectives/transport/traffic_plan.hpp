#pragma once

#include <string>
#include <vector>

#include "base/collective.hpp"

// The collectives of a training step, and when each is started.
namespace stallmap::transport {

/// Which ranks call together.
struct Grouping {
  enum class Kind {
    all,
    node,
    rail,        ///< those in the same place on their nodes
    neighbours,  ///< `ranks` consecutive ones
    stride,      ///< every `ranks`-th
  };
  Kind kind = Kind::all;
  int ranks = 0;
  int block = 0;  ///< of a stride: only within each so many consecutive ranks; 0 for the whole job

  bool operator==(const Grouping&) const = default;
  /// The group of `rank`, given every rank's host. Throws a UsageError if the job cannot be divided so.
  [[nodiscard]] std::vector<int> members(int rank, const std::vector<std::string>& hosts) const;
};

struct StepCollective {
  base::Collective collective = base::Collective::all_reduce;
  base::Bytes bytes = 0;  ///< of one call's larger buffer, as in nccl-tests
  Grouping group{};
  bool overlap = true;
  std::size_t count = 1;  ///< calls in a step
};

/// A list, with commas, of "OPERATION:BYTES[:GROUP[:OVERLAP[:COUNT]]]" or "operation=... bytes=...". Throws a
/// UsageError.
std::vector<StepCollective> parse_collectives(const std::string& text);
std::string to_text(const std::vector<StepCollective>& list);

/// How many buckets a gradient is cut into: PyTorch's 25 MiB each, but enough of them to overlap.
std::size_t gradient_buckets(base::Bytes size);

/// One call of a step.
struct PlannedCall {
  std::size_t entry = 0;  ///< of the list
  std::size_t piece = 0;  ///< an entry with one call is cut into pieces, so that it can overlap
  std::size_t pieces = 1;
  std::size_t bucket = 0;  ///< it is started with this part of the compute
  bool waits = true;       ///< for that part's end
};

struct TrafficPlan {
  /// Overlapped calls are spread evenly over the backward pass, but those that spread weights (all_gather and
  /// broadcast) need no gradient and can start with the step. The others follow the compute.
  TrafficPlan(const std::vector<StepCollective>& list, bool allow_overlap);

  std::size_t buckets = 1;
  std::vector<PlannedCall> calls;  ///< in order
};

}  // namespace stallmap::transport
