#include "validate/rows.hpp"

#include <fmt/format.h>

namespace stallmap::validate {

std::vector<record::Field<FlowRow>> FlowRow::fields() {
  return {
      {"cycle", "", "The cycle of a soak, from 0", &FlowRow::cycle},
      {"round", "", "The round's number within the cycle", &FlowRow::round},
      {"purpose", "",
       "Why it was timed: sizing, host, alone, control, latency, uplink, uplink_alone, load, leaf_out, "
       "leaf_in, "
       "path or path_alone",
       &FlowRow::purpose},
      {"source", "", "Host that sent", &FlowRow::source},
      {"target", "", "Host that received", &FlowRow::target},
      {"bytes", "bytes", "Bytes sent", &FlowRow::bytes},
      {"start_seconds", "s", "When it began, by rank 0's clock", &FlowRow::start_seconds},
      {"seconds", "s", "Time until the last byte was acknowledged; NaN if it was given up", &FlowRow::seconds},
      {"latency_seconds", "s", "The least of five half round trips before it; NaN if none was timed",
       &FlowRow::latency_seconds},
  };
}

std::vector<record::Field<CpuRow>> CpuRow::fields() {
  return {
      {"rank", "", "MPI rank", &CpuRow::rank},
      {"threads", "count", "Threads, one on each of the rank's CPUs", &CpuRow::threads},
      {"work_per_cpu_s", "1/s",
       "Rounds of fixed work for each second of CPU time, in the best try of the slowest CPU",
       &CpuRow::work_per_cpu_s},
  };
}

std::vector<record::Field<StorageRow>> StorageRow::fields() {
  return {
      {"host", "", "Host name", &StorageRow::host},
      {"alone", "boolean", "Whether the other nodes were idle", &StorageRow::alone},
      {"bytes_per_s", "bytes/s", "The rate of all the node's ranks together", &StorageRow::bytes_per_s},
      {"cached_fraction", "fraction", "Share that the page cache served; NaN if unprovable",
       &StorageRow::cached_fraction},
  };
}

std::vector<record::Field<GroupTimeRow>> GroupTimeRow::fields() {
  return {
      {"collective", "", "all_reduce or alltoall", &GroupTimeRow::collective},
      {"leaf", "", "The leaf switch whose nodes took part; empty for the whole job", &GroupTimeRow::leaf},
      {"ranks", "count", "Ranks in the group", &GroupTimeRow::ranks},
      {"nodes", "count", "Nodes in the group", &GroupTimeRow::nodes},
      {"bytes", "bytes", "The size, as nccl-tests counts it", &GroupTimeRow::bytes},
      {"seconds", "s", "The slowest rank's time in the best repeat; NaN if a path in the group is dead",
       &GroupTimeRow::seconds},
      {"calls", "count", "Calls that were timed together. On GPUs, events time them, and seconds is their mean",
       &GroupTimeRow::calls},
  };
}

std::vector<record::Field<HeatRow>> HeatRow::fields() {
  return {
      {"rank", "", "MPI rank", &HeatRow::rank},
      {"cycle", "", "The cycle of a soak, from 0", &HeatRow::cycle},
      {"load_seconds", "s", "Time since the load began", &HeatRow::load_seconds},
      {"compute_seconds", "s", "The median step in this cycle's second half", &HeatRow::compute_seconds},
  };
}

std::vector<record::Field<UplinkRow>> UplinkRow::fields() {
  return {
      {"leaf", "", "The leaf switch's name", &UplinkRow::leaf},
      {"rail", "", "The rail's number, from 0", &UplinkRow::rail},
      {"direction", "", "send or receive, as the leaf sees it", &UplinkRow::direction},
      {"bytes_per_s", "bytes/s", "The highest total rate of the flows through its uplinks",
       &UplinkRow::bytes_per_s},
      {"demand_bytes_per_s", "bytes/s", "What the hosts' links could have carried",
       &UplinkRow::demand_bytes_per_s},
      {"flows", "count", "The most flows that ran at once", &UplinkRow::flows},
      {"held_back", "boolean",
       "Whether another leaf's narrower uplinks set its rate. If so, it is not compared with a baseline",
       &UplinkRow::held_back},
  };
}

std::string UplinkRow::metric() const {
  return fmt::format("{} on rail {} with {} flows", direction, rail, flows);
}

std::vector<record::Field<PartRow>> PartRow::fields() {
  return {
      {"part", "",
       "The kind of part: inventory, cpu, gpu, peer, storage, link, gpudirect, cabling, uplink or collective",
       &PartRow::part},
      {"host", "", "Host name; empty for an uplink or a collective", &PartRow::host},
      {"device", "", "The NIC, GPU or leaf, if any", &PartRow::device},
      {"status", "", "pass, fail or not_tested", &PartRow::status},
      {"reason", "", "The finding's kind, or why it was not tested", &PartRow::reason},
  };
}

std::vector<record::Field<CoverageRow>> CoverageRow::fields() {
  return {
      {"part", "", "The kind of part, as in the table parts", &CoverageRow::part},
      {"passed", "count", "Parts that passed", &CoverageRow::passed},
      {"failed", "count", "Parts that failed", &CoverageRow::failed},
      {"not_tested", "count", "Parts that were not tested", &CoverageRow::not_tested},
      {"reason", "", "Why the first untested part was not tested", &CoverageRow::reason},
  };
}

std::vector<record::Field<SignoffRow>> SignoffRow::fields() {
  return {
      {"result", "", "pass, fail, or incomplete if the job did not finish or left hardware untested",
       &SignoffRow::result},
      {"exclude", "",
       "A host list for Slurm's --exclude. It also has one end of each bad path, which is not known to be at "
       "fault",
       &SignoffRow::exclude},
      {"pair_coverage", "fraction", "Share of the directed pairs on all rails that were timed",
       &SignoffRow::pair_coverage},
      {"reach_coverage", "fraction", "Share of the pairs that were checked for reachability",
       &SignoffRow::reach_coverage},
  };
}

}  // namespace stallmap::validate
