#include "collectives/links/rows.hpp"

#include <algorithm>

namespace stallmap::links {

std::vector<record::Field<RailPortRow>> RailPortRow::fields() {
  return {
      {"rail", "", "The rail's number, from 0", &RailPortRow::rail},
      {"host", "", "Host name", &RailPortRow::host},
      {"nic", "", "The port's name", &RailPortRow::nic},
      {"rdma", "boolean", "Whether it belongs to an RDMA device", &RailPortRow::rdma},
      {"state", "", "Link state, in the kernel's words; absent if the node lacks the port",
       &RailPortRow::state},
      {"line_bytes_per_s", "bytes/s", "The port's stated rate", &RailPortRow::line_bytes_per_s},
      {"host_rank", "", "The rank that drives it from host memory; -1 if none can", &RailPortRow::host_rank},
      {"gpu_rank", "", "The rank that drives it from GPU memory; -1 if none can", &RailPortRow::gpu_rank},
      {"partners_asked", "count", "Nodes that it asked for an echo, to find dead paths",
       &RailPortRow::partners_asked},
      {"gpudirect_rank", "",
       "The rank that drives it from GPU memory through verbs; -1 if no rank has the nearest GPU",
       &RailPortRow::gpudirect_rank},
      {"pci_address", "", "PCI address of the port's card", &RailPortRow::pci_address},
      {"gpu_pci_address", "", "PCI address of the GPU nearest to the port", &RailPortRow::gpu_pci_address},
      {"numa_node", "", "NUMA node of the port's card; -1 if unknown", &RailPortRow::numa_node},
      {"fabric", "", "efa or slingshot, where only NCCL can drive it", &RailPortRow::fabric},
      {"confusable", "boolean", "Whether another interface of the node may answer ARP for it",
       &RailPortRow::confusable},
  };
}

std::vector<record::Field<DeadPathRow>> DeadPathRow::fields() {
  return {
      {"rail", "", "The rail's number, from 0", &DeadPathRow::rail},
      {"source", "", "Host that asked for an echo", &DeadPathRow::source},
      {"target", "", "Host that did not answer", &DeadPathRow::target},
  };
}

std::vector<record::Field<LostTransferRow>> LostTransferRow::fields() {
  return {
      {"rail", "", "The rail's number, from 0", &LostTransferRow::rail},
      {"source", "", "One host of the pair", &LostTransferRow::source},
      {"target", "", "The other host of the pair", &LostTransferRow::target},
  };
}

std::vector<record::Field<OpenedPortRow>> OpenedPortRow::fields() {
  return {
      {"rail", "", "The rail's number, from 0", &OpenedPortRow::rail},
      {"memory", "", "Where the data lay: host or gpudirect", &OpenedPortRow::memory},
      {"host", "", "Host name", &OpenedPortRow::host},
      {"how", "", "The port's GID index or LID; for GPU memory, also whether dma-buf or peer memory was used",
       &OpenedPortRow::how},
      {"problem", "", "Why the port could not be opened; empty if it worked", &OpenedPortRow::problem},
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
      {"round", "", "The round's number. Pairs of one round ran at once", &TransferRow::round},
      {"alone", "boolean", "Whether it is a suspect's retest, during which no other pair ran",
       &TransferRow::alone},
      {"bytes", "bytes", "Size of each transfer", &TransferRow::bytes},
      {"least_seconds", "s", "Time until the fastest transfer was acknowledged", &TransferRow::least_seconds},
      {"median_seconds", "s", "Time until the median transfer was acknowledged", &TransferRow::median_seconds},
      {"most_seconds", "s", "Time until the slowest transfer was acknowledged", &TransferRow::most_seconds},
      {"latency_seconds", "s", "Median latency: half a round trip of 8 bytes that the source began",
       &TransferRow::latency_seconds},
      {"latency_p99_seconds", "s", "99th percentile of the latency", &TransferRow::latency_p99_seconds},
      {"least_latency_seconds", "s", "Least latency", &TransferRow::least_latency_seconds},
  };
}

std::vector<record::Field<PortUseRow>> PortUseRow::fields() {
  return {
      {"host", "", "Host name", &PortUseRow::host},
      {"nic", "", "The port's name", &PortUseRow::nic},
      {"sent_bytes", "bytes", "Bytes that the probe sent", &PortUseRow::sent_bytes},
      {"received_bytes", "bytes", "Bytes that the probe received", &PortUseRow::received_bytes},
      {"counted_sent_bytes", "bytes", "Bytes sent by the port's own counter; -1 if it has none",
       &PortUseRow::counted_sent_bytes},
      {"counted_received_bytes", "bytes", "Bytes received by the port's own counter; -1 if it has none",
       &PortUseRow::counted_received_bytes},
      {"state_before", "", "Link state before the probe, in the kernel's words", &PortUseRow::state_before},
      {"state_after", "", "Link state after the probe, in the kernel's words", &PortUseRow::state_after},
      {"line_bytes_per_s", "bytes/s", "The port's stated rate afterwards", &PortUseRow::line_bytes_per_s},
  };
}

std::vector<record::Field<CounterRiseRow>> CounterRiseRow::fields() {
  return {
      {"host", "", "Host name", &CounterRiseRow::host},
      {"nic", "", "The port's name", &CounterRiseRow::nic},
      {"round", "", "The round in which the counter rose", &CounterRiseRow::round},
      {"partner", "", "The node's partner in that round", &CounterRiseRow::partner},
      {"counter", "", "The kernel's name for the counter", &CounterRiseRow::counter},
      {"increase", "count", "How much it rose during the round", &CounterRiseRow::increase},
  };
}

std::vector<record::Field<LoadedSampleRow>> LoadedSampleRow::fields() {
  return {
      {"host", "", "Host that timed it", &LoadedSampleRow::host},
      {"measure", "", "What was timed: latency or all_reduce", &LoadedSampleRow::measure},
      {"loaded", "boolean", "Whether the other nodes were sending", &LoadedSampleRow::loaded},
      {"bytes", "bytes", "Size of the message", &LoadedSampleRow::bytes},
      {"seconds", "s", "Half a round trip, or one all-reduce", &LoadedSampleRow::seconds},
  };
}

std::vector<record::Field<RailRateRow>> RailRateRow::fields() {
  return {
      {"memory", "", "host, gpu (through NCCL) or gpudirect (through verbs)", &RailRateRow::memory},
      {"rail", "", "The rail's number, from 0", &RailRateRow::rail},
      {"nic", "", "The name that most nodes give the rail's port", &RailRateRow::nic},
      {"path", "", "What carried the data: verbs, mpi, tcp or nccl", &RailRateRow::path},
      {"status", "", "tested or not_tested", &RailRateRow::status},
      {"reason", "", "Why it was not tested", &RailRateRow::reason},
      {"pairs", "count", "Directed pairs with a result", &RailRateRow::pairs},
      {"coverage", "fraction", "Share of all directed pairs that have a result", &RailRateRow::coverage},
      {"bytes_per_s", "bytes/s", "The median pair's rate; in validate, the median link's",
       &RailRateRow::bytes_per_s},
      {"least_bytes_per_s", "bytes/s", "The slowest pair's rate; in validate, the slowest link's",
       &RailRateRow::least_bytes_per_s},
      {"host_bytes_per_s", "bytes/s", "The median host's rate with its best partner",
       &RailRateRow::host_bytes_per_s},
      {"line_bytes_per_s", "bytes/s", "The median port's stated rate", &RailRateRow::line_bytes_per_s},
      {"latency_seconds", "s", "The median pair's latency; in validate, the median of each host's least",
       &RailRateRow::latency_seconds},
  };
}

std::vector<record::Field<PairRateRow>> PairRateRow::fields() {
  return {
      {"source", "", "Host that sent", &PairRateRow::source},
      {"target", "", "Host that received", &PairRateRow::target},
      {"memory", "", "host, gpu (through NCCL) or gpudirect (through verbs)", &PairRateRow::memory},
      {"rail", "", "The rail's number, from 0", &PairRateRow::rail},
      {"bytes_per_s", "bytes/s", "Rate of the median transfer", &PairRateRow::bytes_per_s},
      {"best_bytes_per_s", "bytes/s", "Rate of the fastest transfer", &PairRateRow::best_bytes_per_s},
      {"latency_seconds", "s", "Median latency, which is half a round trip", &PairRateRow::latency_seconds},
      {"latency_p99_seconds", "s", "99th percentile of the latency", &PairRateRow::latency_p99_seconds},
  };
}

std::vector<record::Field<LinkRateRow>> LinkRateRow::fields() {
  return {
      {"host", "", "Host name", &LinkRateRow::host},
      {"memory", "", "host, gpu (through NCCL) or gpudirect (through verbs)", &LinkRateRow::memory},
      {"rail", "", "The rail's number, from 0", &LinkRateRow::rail},
      {"nic", "", "The port's name", &LinkRateRow::nic},
      {"direction", "", "send or receive", &LinkRateRow::direction},
      {"partners", "count", "Nodes that it was measured with", &LinkRateRow::partners},
      {"bytes_per_s", "bytes/s", "The link's rate with its best partner", &LinkRateRow::bytes_per_s},
      {"of_typical", "ratio", "That rate divided by the median host's", &LinkRateRow::of_typical},
  };
}

std::vector<record::Field<LoadImpactRow>> LoadImpactRow::fields() {
  return {
      {"memory", "", "host, gpu (through NCCL) or gpudirect (through verbs)", &LoadImpactRow::memory},
      {"measure", "", "What was timed: latency or all_reduce", &LoadImpactRow::measure},
      {"bytes", "bytes", "Size of the message", &LoadImpactRow::bytes},
      {"idle_seconds", "s", "Median time on an idle network", &LoadImpactRow::idle_seconds},
      {"loaded_seconds", "s", "Median time while the other nodes sent", &LoadImpactRow::loaded_seconds},
      {"idle_p99_seconds", "s", "99th percentile on an idle fabric", &LoadImpactRow::idle_p99_seconds},
      {"loaded_p99_seconds", "s", "99th percentile while the other nodes sent",
       &LoadImpactRow::loaded_p99_seconds},
      {"impact", "ratio", "loaded_seconds divided by idle_seconds", &LoadImpactRow::impact},
  };
}

}  // namespace stallmap::links
