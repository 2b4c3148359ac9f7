#include "collectives/sweep/rows.hpp"

namespace stallmap::sweep {

std::vector<record::Field<MemberRow>> MemberRow::fields() {
  return {
      {"rank", "", "MPI rank", &MemberRow::rank},
      {"group", "", "The rank's group under NCCL_TESTS_SPLIT; otherwise 0", &MemberRow::group},
      {"pid", "", "Process id", &MemberRow::pid},
      {"device", "", "CUDA's number for its GPU; -1 for host memory", &MemberRow::device},
      {"nvlinks", "count", "Its GPU's NVLinks that are up", &MemberRow::nvlinks},
  };
}

std::vector<record::Field<CaseRow>> CaseRow::fields() {
  return {
      {"case", "", "The loop's number, from 0", &CaseRow::id},
      {"cycle", "", "The sweep's number, from 0", &CaseRow::cycle},
      {"requested_bytes", "bytes", "The size before it was rounded to whole elements and ranks",
       &CaseRow::requested_bytes},
      {"type", "", "Element type", &CaseRow::type},
      {"element_bytes", "bytes", "Size of an element", &CaseRow::element_bytes},
      {"reduction", "", "The reduction, such as sum; none if the collective has none", &CaseRow::reduction},
      {"root", "", "The root's rank within the group; -1 if the collective has none", &CaseRow::root},
      {"in_place", "boolean", "Whether the input lay in the output buffer", &CaseRow::in_place},
      {"operations", "count", "Operations that ran between the two readings of the NIC counters",
       &CaseRow::operations},
  };
}

std::vector<record::Field<CaseTimeRow>> CaseTimeRow::fields() {
  return {
      {"case", "", "The timed loop's number, as in the table cases", &CaseTimeRow::id},
      {"rank", "", "MPI rank", &CaseTimeRow::rank},
      {"seconds", "s", "The loop's time divided by its operations", &CaseTimeRow::seconds},
      {"median_seconds", "s", "Median time of an operation on this rank", &CaseTimeRow::median_seconds},
      {"p99_seconds", "s", "99th percentile of an operation's time on this rank", &CaseTimeRow::p99_seconds},
      {"wrong", "count", "Elements of its output that were wrong; -1 if not checked", &CaseTimeRow::wrong},
      {"first_wrong", "", "Index of the first wrong element", &CaseTimeRow::first_wrong},
      {"source", "", "The rank that sent that element; -1 if it is the result of a reduction",
       &CaseTimeRow::source},
  };
}

std::vector<record::Field<CaseSampleRow>> CaseSampleRow::fields() {
  return {
      {"case", "", "The timed loop's number, as in the table cases", &CaseSampleRow::id},
      {"rank", "", "MPI rank", &CaseSampleRow::rank},
      {"seconds", "s", "The iteration's time divided by its operations", &CaseSampleRow::seconds},
  };
}

std::vector<record::Field<CaseTrafficRow>> CaseTrafficRow::fields() {
  return {
      {"case", "", "The timed loop's number, as in the table cases", &CaseTrafficRow::id},
      {"host", "", "Host name", &CaseTrafficRow::host},
      {"nic", "", "The port's name", &CaseTrafficRow::nic},
      {"sent_bytes", "bytes", "Bytes sent by the port's counter, which includes other jobs' traffic",
       &CaseTrafficRow::sent_bytes},
      {"received_bytes", "bytes", "Bytes received by the port's counter, which includes other jobs' traffic",
       &CaseTrafficRow::received_bytes},
  };
}

std::vector<record::Field<RateRow>> RateRow::fields() {
  return {
      {"bytes", "bytes", "Size of the larger buffer, as nccl-tests counts it", &RateRow::bytes},
      {"in_place", "boolean", "Whether the input lay in the output buffer", &RateRow::in_place},
      {"seconds", "s", "Time of one operation, combined over the ranks as -a says", &RateRow::seconds},
      {"algbw_bytes_per_s", "bytes/s", "Algorithm bandwidth: bytes divided by seconds",
       &RateRow::algbw_bytes_per_s},
      {"busbw_bytes_per_s", "bytes/s",
       "Bus bandwidth: the algorithm bandwidth times the collective's bus factor", &RateRow::busbw_bytes_per_s},
      {"wrong", "count", "Wrong elements on all ranks; -1 if not checked", &RateRow::wrong},
      {"count", "count", "The count of elements that the library was given", &RateRow::count},
      {"type", "", "Element type", &RateRow::type},
      {"reduction", "", "The reduction, such as sum; none if the collective has none", &RateRow::reduction},
      {"root", "", "The root's rank; -1 if the collective has none", &RateRow::root},
      {"cycle", "", "The sweep's number, from 0", &RateRow::cycle},
      {"group", "", "The group of a split job; -1 for all groups together", &RateRow::group},
      {"median_seconds", "s", "The highest of the ranks' median times", &RateRow::median_seconds},
      {"p99_seconds", "s", "The highest of the ranks' 99th percentiles of the time", &RateRow::p99_seconds},
      {"wire_bytes_per_s", "bytes/s", "The least that each NIC in use must have carried one way",
       &RateRow::wire_bytes_per_s},
      {"ceiling_bytes_per_s", "bytes/s",
       "The bus bandwidth at which the NICs that the job could use, or on one node the NVLinks, are full",
       &RateRow::ceiling_bytes_per_s},
  };
}

std::vector<record::Field<SweepTotalRow>> SweepTotalRow::fields() {
  return {
      {"wrong", "count", "Wrong elements in all loops", &SweepTotalRow::wrong},
      {"busbw_bytes_per_s", "bytes/s", "The plain mean of all rows' bus bandwidths",
       &SweepTotalRow::busbw_bytes_per_s},
  };
}

std::vector<record::Field<FitRow>> FitRow::fields() {
  return {
      {"group", "", "The group of a split job; -1 for all groups together", &FitRow::group},
      {"type", "", "Element type", &FitRow::type},
      {"reduction", "", "The reduction, such as sum; none if the collective has none", &FitRow::reduction},
      {"in_place", "boolean", "Whether the input lay in the output buffer", &FitRow::in_place},
      {"latency_seconds", "s", "The fitted time of an empty message", &FitRow::latency_seconds},
      {"algbw_bytes_per_s", "bytes/s",
       "The fitted rate of very large messages; NaN if the sizes were too small to show it",
       &FitRow::algbw_bytes_per_s},
      {"busbw_bytes_per_s", "bytes/s", "That rate times the collective's bus factor",
       &FitRow::busbw_bytes_per_s},
      {"misfit", "fraction", "The fit's largest relative error", &FitRow::misfit},
  };
}

std::vector<record::Field<NicRateRow>> NicRateRow::fields() {
  return {
      {"host", "", "Host name", &NicRateRow::host},
      {"nic", "", "The port's name", &NicRateRow::nic},
      {"sent_bytes_per_s", "bytes/s", "The rate at which it sent while an operation ran",
       &NicRateRow::sent_bytes_per_s},
      {"received_bytes_per_s", "bytes/s", "The rate at which it received while an operation ran",
       &NicRateRow::received_bytes_per_s},
      {"line_bytes_per_s", "bytes/s", "The port's stated rate", &NicRateRow::line_bytes_per_s},
  };
}

}  // namespace stallmap::sweep
