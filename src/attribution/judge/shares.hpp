#pragma once

#include "attribution/evidence.hpp"
#include "attribution/meeting.hpp"

namespace stallmap::attribution {

/// Where a mean step's time goes, in seconds.
struct Breakdown {
  double whole = 0;
  double busy = 0;         ///< the median GPU's compute
  double slowest_gpu = 0;  ///< with the wait for slower GPUs and for copies
  double driving = 0;      ///< the host's cost of driving the device, which only a ladder shows
  double unseen = 0;       ///< what has no recorded cause, and so is in no share
  record::TimeShare share{};
};

/// From the path that held each step up, or from the ladder's rungs where the steps have no job's account.
Breakdown breakdown_of(const Evidence& evidence, const Meeting& meeting);

/// The parts of a rank's mean wait for data that its loader's own times explain.
struct DataWait {
  double storage = 0;
  double cpu = 0;
};
DataWait data_wait_of(const Timeline& timeline, std::size_t rank);

/// The others' extra wait for the rank that came last goes to whatever made that rank late, through as many
/// calls as it takes. The largest comes first.
std::vector<record::Blame> blame(const Timeline& timeline, const Meeting& meeting);

}  // namespace stallmap::attribution
