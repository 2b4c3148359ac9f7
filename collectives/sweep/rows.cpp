#include "collectives/sweep/rows.hpp"

namespace stallmap::sweep {

std::vector<record::Field<MemberRow>> MemberRow::fields() {
  return {
      {"rank", "", "MPI rank", &MemberRow::rank},
      {"group", "", "Its colour under NCCL_TESTS_SPLIT; else 0", &MemberRow::group},
      {"pid", "", "Process id", &MemberRow::pid},
      {"device", "", "CUDA's number for its GPU; -1 for host memory", &MemberRow::device},
      {"nvlinks", "count", "Its GPU's NVLinks that are up", &MemberRow::nvlinks},
  };
}

std::vector<record::Field<CaseRow>> CaseRow::fields() {
  return {
      {"case", "", "Counts the loops from 0", &CaseRow::id},
      {"cycle", "", "Counts the sweeps from 0", &CaseRow::cycle},
      {"requested_bytes", "bytes", "The size before it was rounded to whole elements and ranks",
       &CaseRow::requested_bytes},
      {"type", "", "Element type", &CaseRow::type},
      {"element_bytes", "bytes", "Size of an element", &CaseRow::element_bytes},
      {"reduction", "", "none where the collective has none", &CaseRow::reduction},
      {"root", "", "Within the group; -1 where the collective has none", &CaseRow::root},
      {"in_place", "boolean", "Whether the input lay in the output buffer", &CaseRow::in_place},
      {"operations", "count", "All that ran between the readings of the NIC counters", &CaseRow::operations},
  };
}

std::vector<record::Field<CaseTimeRow>> CaseTimeRow::fields() {
  return {
      {"case", "", "The loop", &CaseTimeRow::id},
      {"rank", "", "MPI rank", &CaseTimeRow::rank},
      {"seconds", "s", "The loop's time over its operations", &CaseTimeRow::seconds},
      {"median_seconds", "s", "Of the rank's samples", &CaseTimeRow::median_seconds},
      {"p99_seconds", "s", "99th percentile of the rank's samples", &CaseTimeRow::p99_seconds},
      {"wrong", "count", "Elements of its output that were wrong; -1 if not checked", &CaseTimeRow::wrong},
      {"first_wrong", "", "Place of the first of them", &CaseTimeRow::first_wrong},
      {"source", "", "The rank that sent that element; -1 if it is a reduction's", &CaseTimeRow::source},
  };
}

std::vector<record::Field<CaseSampleRow>> CaseSampleRow::fields() {
  return {
      {"case", "", "The loop", &CaseSampleRow::id},
      {"rank", "", "MPI rank", &CaseSampleRow::rank},
      {"seconds", "s", "The iteration's time over its operations", &CaseSampleRow::seconds},
  };
}

std::vector<record::Field<CaseTrafficRow>> CaseTrafficRow::fields() {
  return {
      {"case", "", "The loop", &CaseTrafficRow::id},
      {"host", "", "Host name", &CaseTrafficRow::host},
      {"nic", "", "The port", &CaseTrafficRow::nic},
      {"sent_bytes", "bytes", "By the port's counter, so other jobs' too", &CaseTrafficRow::sent_bytes},
      {"received_bytes", "bytes", "By the port's counter, so other jobs' too", &CaseTrafficRow::received_bytes},
  };
}

std::vector<record::Field<RateRow>> RateRow::fields() {
  return {
      {"bytes", "bytes", "The larger buffer, as nccl-tests counts it", &RateRow::bytes},
      {"in_place", "boolean", "Whether the input lay in the output buffer", &RateRow::in_place},
      {"seconds", "s", "For one operation, over the ranks as -a says", &RateRow::seconds},
      {"algbw_bytes_per_s", "bytes/s", "bytes over seconds", &RateRow::algbw_bytes_per_s},
      {"busbw_bytes_per_s", "bytes/s", "That times the collective's bus factor", &RateRow::busbw_bytes_per_s},
      {"wrong", "count", "Wrong elements on all ranks; -1 if not checked", &RateRow::wrong},
      {"count", "count", "Elements, as the library was told", &RateRow::count},
      {"type", "", "Element type", &RateRow::type},
      {"reduction", "", "none where the collective has none", &RateRow::reduction},
      {"root", "", "-1 where the collective has none", &RateRow::root},
      {"cycle", "", "Counts the sweeps from 0", &RateRow::cycle},
      {"group", "", "-1 for all groups together", &RateRow::group},
      {"median_seconds", "s", "The highest of the ranks' medians", &RateRow::median_seconds},
      {"p99_seconds", "s", "The highest of the ranks' 99th percentiles", &RateRow::p99_seconds},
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
      {"busbw_bytes_per_s", "bytes/s", "The plain mean over all rows", &SweepTotalRow::busbw_bytes_per_s},
  };
}

std::vector<record::Field<FitRow>> FitRow::fields() {
  return {
      {"group", "", "-1 for all groups together", &FitRow::group},
      {"type", "", "Element type", &FitRow::type},
      {"reduction", "", "none where the collective has none", &FitRow::reduction},
      {"in_place", "boolean", "Whether the input lay in the output buffer", &FitRow::in_place},
      {"latency_seconds", "s", "The time for no bytes", &FitRow::latency_seconds},
      {"algbw_bytes_per_s", "bytes/s", "The rate for very many; NaN if the sizes were too small to show it",
       &FitRow::algbw_bytes_per_s},
      {"busbw_bytes_per_s", "bytes/s", "That times the collective's bus factor", &FitRow::busbw_bytes_per_s},
      {"misfit", "fraction", "The line's largest relative error", &FitRow::misfit},
  };
}

std::vector<record::Field<NicRateRow>> NicRateRow::fields() {
  return {
      {"host", "", "Host name", &NicRateRow::host},
      {"nic", "", "The port", &NicRateRow::nic},
      {"sent_bytes_per_s", "bytes/s", "While an operation ran", &NicRateRow::sent_bytes_per_s},
      {"received_bytes_per_s", "bytes/s", "While an operation ran", &NicRateRow::received_bytes_per_s},
      {"line_bytes_per_s", "bytes/s", "The port's stated rate", &NicRateRow::line_bytes_per_s},
  };
}

}  // namespace stallmap::sweep
