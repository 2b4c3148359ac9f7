#include "core/collective_results.hpp"

namespace stallmap::core {

std::vector<Field<RateRow>> RateRow::fields() {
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

std::vector<Field<SweepTotalRow>> SweepTotalRow::fields() {
  return {
      {"wrong", "count", "Wrong elements in all loops", &SweepTotalRow::wrong},
      {"busbw_bytes_per_s", "bytes/s", "The plain mean over all rows", &SweepTotalRow::busbw_bytes_per_s},
  };
}

std::vector<Field<FitRow>> FitRow::fields() {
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

std::vector<Field<NicRateRow>> NicRateRow::fields() {
  return {
      {"host", "", "Host name", &NicRateRow::host},
      {"nic", "", "The port", &NicRateRow::nic},
      {"sent_bytes_per_s", "bytes/s", "While an operation ran", &NicRateRow::sent_bytes_per_s},
      {"received_bytes_per_s", "bytes/s", "While an operation ran", &NicRateRow::received_bytes_per_s},
      {"line_bytes_per_s", "bytes/s", "The port's stated rate", &NicRateRow::line_bytes_per_s},
  };
}

std::vector<Field<HostTransportRow>> HostTransportRow::fields() {
  return {
      {"host", "", "Host name", &HostTransportRow::host},
      {"within_node", "", "p2p, shm or a network, with commas; empty if none or unknown",
       &HostTransportRow::within_node},
      {"between_nodes", "", "NCCL's name for the network, or NVLink; empty if none or unknown",
       &HostTransportRow::between_nodes},
      {"gpudirect_rdma", "", "on, off or partly; empty if unknown or there was no network",
       &HostTransportRow::gpudirect_rdma},
      {"nvls", "", "on, available or off; empty if unknown", &HostTransportRow::nvls},
  };
}

}  // namespace stallmap::core
