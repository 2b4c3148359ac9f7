#include "collectives/links/rows.hpp"

#include <algorithm>

namespace stallmap::links {

std::vector<record::Field<RailPortRow>> RailPortRow::fields() {
  return {
      {"rail", "", "Counts the rails from 0", &RailPortRow::rail},
      {"host", "", "Host name", &RailPortRow::host},
      {"nic", "", "The port", &RailPortRow::nic},
      {"rdma", "boolean", "Whether it belongs to an RDMA device", &RailPortRow::rdma},
      {"state", "", "Link state, in the kernel's words; absent if the node lacks the port",
       &RailPortRow::state},
      {"line_bytes_per_s", "bytes/s", "The port's stated rate", &RailPortRow::line_bytes_per_s},
      {"host_rank", "", "The rank that drives it from host memory; -1 if none can", &RailPortRow::host_rank},
      {"gpu_rank", "", "The rank that drives it from GPU memory; -1 if none can", &RailPortRow::gpu_rank},
      {"partners_asked", "count", "Nodes that it asked for an echo", &RailPortRow::partners_asked},
      {"gpudirect_rank", "", "The rank whose GPU is nearest, for verbs; -1 if no rank has that GPU",
       &RailPortRow::gpudirect_rank},
      {"pci_address", "", "Of its card", &RailPortRow::pci_address},
      {"gpu_pci_address", "", "Of the nearest GPU", &RailPortRow::gpu_pci_address},
      {"numa_node", "", "Of its card; -1 if unknown", &RailPortRow::numa_node},
      {"fabric", "", "efa or slingshot, where only NCCL can drive it", &RailPortRow::fabric},
      {"confusable", "boolean", "Whether another interface of the node may answer ARP for it",
       &RailPortRow::confusable},
  };
}

std::vector<record::Field<DeadPathRow>> DeadPathRow::fields() {
  return {
      {"rail", "", "The rail", &DeadPathRow::rail},
      {"source", "", "Host that asked", &DeadPathRow::source},
      {"target", "", "Host that did not answer", &DeadPathRow::target},
  };
}

std::vector<record::Field<LostTransferRow>> LostTransferRow::fields() {
  return {
      {"rail", "", "The rail", &LostTransferRow::rail},
      {"source", "", "One host", &LostTransferRow::source},
      {"target", "", "The other", &LostTransferRow::target},
  };
}

std::vector<record::Field<OpenedPortRow>> OpenedPortRow::fields() {
  return {
      {"rail", "", "The rail", &OpenedPortRow::rail},
      {"memory", "", "host or gpudirect", &OpenedPortRow::memory},
      {"host", "", "Host name", &OpenedPortRow::host},
      {"how", "", "Its GID index or LID; from GPU memory, also dma-buf or peer memory", &OpenedPortRow::how},
      {"problem", "", "Empty if it worked", &OpenedPortRow::problem},
  };
}

std::string usual_name(const std::vector<RailPortRow>& rail) {
  std::map<std::string, int> counts;
  for (const RailPortRow& port : rail) counts[port.nic] += port.state == "absent" ? 0 : 1;
  return std::ranges::max_element(rail, {}, [&](const RailPortRow& port) { return counts[port.nic]; })->nic;
}

std::vector<record::Field<TransferRow>> TransferRow::fields() {
  return {
      {"source", "", "Host that sent", &TransferRow::source},
      {"target", "", "Host that received", &TransferRow::target},
      {"round", "", "Pairs of one round ran at once", &TransferRow::round},
      {"alone", "boolean", "Whether it is a suspect's retest, during which no other pair ran",
       &TransferRow::alone},
      {"bytes", "bytes", "Size of each transfer", &TransferRow::bytes},
      {"least_seconds", "s", "Until a transfer was acknowledged", &TransferRow::least_seconds},
      {"median_seconds", "s", "Until a transfer was acknowledged", &TransferRow::median_seconds},
      {"most_seconds", "s", "Until a transfer was acknowledged", &TransferRow::most_seconds},
      {"latency_seconds", "s", "Median of half a round trip of 8 bytes that source began",
       &TransferRow::latency_seconds},
      {"latency_p99_seconds", "s", "Its 99th percentile", &TransferRow::latency_p99_seconds},
      {"least_latency_seconds", "s", "Its least", &TransferRow::least_latency_seconds},
  };
}

std::vector<record::Field<PortUseRow>> PortUseRow::fields() {
  return {
      {"host", "", "Host name", &PortUseRow::host},
      {"nic", "", "The port", &PortUseRow::nic},
      {"sent_bytes", "bytes", "By the probe", &PortUseRow::sent_bytes},
      {"received_bytes", "bytes", "By the probe", &PortUseRow::received_bytes},
      {"counted_sent_bytes", "bytes", "By the port; -1 if it does not count", &PortUseRow::counted_sent_bytes},
      {"counted_received_bytes", "bytes", "By the port; -1 if it does not count",
       &PortUseRow::counted_received_bytes},
      {"state_before", "", "Link state, in the kernel's words", &PortUseRow::state_before},
      {"state_after", "", "Link state, in the kernel's words", &PortUseRow::state_after},
      {"line_bytes_per_s", "bytes/s", "The port's stated rate afterwards", &PortUseRow::line_bytes_per_s},
  };
}

std::vector<record::Field<CounterRiseRow>> CounterRiseRow::fields() {
  return {
      {"host", "", "Host name", &CounterRiseRow::host},
      {"nic", "", "The port", &CounterRiseRow::nic},
      {"round", "", "The round", &CounterRiseRow::round},
      {"partner", "", "The node's partner in it", &CounterRiseRow::partner},
      {"counter", "", "The kernel's name", &CounterRiseRow::counter},
      {"increase", "count", "During the round", &CounterRiseRow::increase},
  };
}

std::vector<record::Field<LoadedSampleRow>> LoadedSampleRow::fields() {
  return {
      {"host", "", "Host that timed it", &LoadedSampleRow::host},
      {"measure", "", "latency or all_reduce", &LoadedSampleRow::measure},
      {"loaded", "boolean", "Whether the other nodes were sending", &LoadedSampleRow::loaded},
      {"bytes", "bytes", "Its size", &LoadedSampleRow::bytes},
      {"seconds", "s", "Half a round trip, or one all-reduce", &LoadedSampleRow::seconds},
  };
}

std::vector<record::Field<RailRateRow>> RailRateRow::fields() {
  return {
      {"memory", "", "host, gpu (through NCCL) or gpudirect (through verbs)", &RailRateRow::memory},
      {"rail", "", "Counts the rails from 0", &RailRateRow::rail},
      {"nic", "", "The port's usual name", &RailRateRow::nic},
      {"path", "", "verbs, mpi, tcp or nccl", &RailRateRow::path},
      {"status", "", "tested or not_tested", &RailRateRow::status},
      {"reason", "", "Why it was not tested", &RailRateRow::reason},
      {"pairs", "count", "Directed pairs with a result", &RailRateRow::pairs},
      {"coverage", "fraction", "Of all directed pairs", &RailRateRow::coverage},
      {"bytes_per_s", "bytes/s", "The median pair's rate", &RailRateRow::bytes_per_s},
      {"least_bytes_per_s", "bytes/s", "The slowest pair's", &RailRateRow::least_bytes_per_s},
      {"host_bytes_per_s", "bytes/s", "The median host's, with its best partner",
       &RailRateRow::host_bytes_per_s},
      {"line_bytes_per_s", "bytes/s", "The median port's stated rate", &RailRateRow::line_bytes_per_s},
      {"latency_seconds", "s", "The median pair's latency", &RailRateRow::latency_seconds},
  };
}

std::vector<record::Field<PairRateRow>> PairRateRow::fields() {
  return {
      {"source", "", "Host that sent", &PairRateRow::source},
      {"target", "", "Host that received", &PairRateRow::target},
      {"memory", "", "host, gpu (through NCCL) or gpudirect (through verbs)", &PairRateRow::memory},
      {"rail", "", "The rail", &PairRateRow::rail},
      {"bytes_per_s", "bytes/s", "Of the median transfer", &PairRateRow::bytes_per_s},
      {"best_bytes_per_s", "bytes/s", "Of the fastest transfer", &PairRateRow::best_bytes_per_s},
      {"latency_seconds", "s", "Median of half a round trip", &PairRateRow::latency_seconds},
      {"latency_p99_seconds", "s", "Its 99th percentile", &PairRateRow::latency_p99_seconds},
  };
}

std::vector<record::Field<LinkRateRow>> LinkRateRow::fields() {
  return {
      {"host", "", "Host name", &LinkRateRow::host},
      {"memory", "", "host, gpu (through NCCL) or gpudirect (through verbs)", &LinkRateRow::memory},
      {"rail", "", "The rail", &LinkRateRow::rail},
      {"nic", "", "The port", &LinkRateRow::nic},
      {"direction", "", "send or receive", &LinkRateRow::direction},
      {"partners", "count", "Nodes that it was measured with", &LinkRateRow::partners},
      {"bytes_per_s", "bytes/s", "With its best partner", &LinkRateRow::bytes_per_s},
      {"of_typical", "ratio", "Over the median host's", &LinkRateRow::of_typical},
  };
}

std::vector<record::Field<LoadImpactRow>> LoadImpactRow::fields() {
  return {
      {"memory", "", "host, gpu (through NCCL) or gpudirect (through verbs)", &LoadImpactRow::memory},
      {"measure", "", "latency or all_reduce", &LoadImpactRow::measure},
      {"bytes", "bytes", "Its size", &LoadImpactRow::bytes},
      {"idle_seconds", "s", "Median on an idle fabric", &LoadImpactRow::idle_seconds},
      {"loaded_seconds", "s", "Median while the other nodes sent", &LoadImpactRow::loaded_seconds},
      {"idle_p99_seconds", "s", "99th percentile on an idle fabric", &LoadImpactRow::idle_p99_seconds},
      {"loaded_p99_seconds", "s", "99th percentile while the other nodes sent",
       &LoadImpactRow::loaded_p99_seconds},
      {"impact", "ratio", "loaded_seconds over idle_seconds", &LoadImpactRow::impact},
  };
}

}  // namespace stallmap::links
