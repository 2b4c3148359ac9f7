#include "collectives/peer/rows.hpp"

namespace stallmap::peer {
namespace {

template <class Row>
std::vector<record::Field<Row>> with_test(std::vector<record::Field<Row>> fields) {
  using Text = std::string Row::*;
  fields.insert(
      fields.end(),
      {{"gpu", "", "Number of the GPU that makes the copy, as in the table gpus", &Row::gpu},
       {"peer", "", "Number of the GPU at the other end; -1 for the host", &Row::peer},
       {"measure", "", "What was measured: bandwidth or latency", Text{&Row::measure}},
       {"operation", "", "read brings data to the GPU that copies, and write sends it", Text{&Row::operation}},
       {"engine", "", "What made the copy: copy_engine or kernel", Text{&Row::engine}},
       {"memory", "", "The memory at the other end: gpu, pinned or pageable", Text{&Row::memory}},
       {"load", "", "What else ran: alone, both_ways, all_at_once, all_to_one or one_to_all", Text{&Row::load}},
       {"bytes", "bytes", "Size of one copy or load", &Row::bytes},
       {"seconds", "s", "Time of one copy or load: the median, or the mean where copies compete",
        &Row::seconds}});
  return fields;
}

}  // namespace

std::vector<record::Field<PeerGpuRow>> PeerGpuRow::fields() {
  using Row = PeerGpuRow;
  return {
      {"gpu", "", "Its number in the other tables: by node, then by PCI address", &Row::gpu},
      {"host", "", "Host name", &Row::host},
      {"rank", "", "The rank that drives it", &Row::rank},
      {"name", "", "GPU model", &Row::name},
      {"uuid", "", "GPU UUID", &Row::uuid},
      {"pci_address", "", "GPU PCI address", &Row::pci_address},
      {"pci_bridges", "", "The root complex and the bridges above it", &Row::pci_bridges},
      {"numa_node", "", "The NUMA node nearest to it; -1 if unknown", &Row::numa_node},
      {"memory_numa_node", "", "The NUMA node that holds its host buffers; -1 if unknown",
       &Row::memory_numa_node},
      {"copy_engines", "count", "Copy engines", &Row::copy_engines},
      {"mig", "", "1 for a MIG slice; -1 if unknown", &Row::mig},
      {"max_pcie_generation", "", "The highest PCIe generation that GPU and slot allow; -1 if unknown",
       &Row::max_pcie_generation},
      {"max_pcie_width", "lanes", "The most PCIe lanes that GPU and slot allow; -1 if unknown",
       &Row::max_pcie_width},
      {"c2c", "", "1 if NVLink-C2C joins it to the CPU, and PCIe carries no copies", &Row::c2c},
      {"nvlinks_up", "count", "Active NVLinks; -1 if unknown", &Row::nvlinks_up},
      {"nvlink_ends", "", "The far end of each NVLink, with commas: a PCI address, switch or unknown",
       &Row::nvlink_ends},
      {"fabric_domain", "", "Cluster UUID and clique of its multi-node NVLink fabric", &Row::fabric_domain},
  };
}

std::vector<record::Field<PeerPathRow>> PeerPathRow::fields() {
  using Row = PeerPathRow;
  return {
      {"gpu", "", "Number of the GPU that makes the copies", &Row::gpu},
      {"peer", "", "Number of the GPU that holds the memory", &Row::peer},
      {"path", "",
       "How the data goes. peer_access, ipc and fabric are direct, staged goes through the host, and none was "
       "not tested",
       &Row::path},
      {"link", "", "The class of link between them", &Row::link},
      {"obstacle", "",
       "Why there is no direct path: no_peer_access, mig, hidden, ipc_refused or fabric_refused",
       &Row::obstacle},
      {"detail", "", "The obstacle and its cure, for people", &Row::detail},
  };
}

std::vector<record::Field<CopyRow>> CopyRow::fields() {
  auto fields = with_test<CopyRow>({});
  fields.insert(fields.end(),
                {{"least_seconds", "s", "Time of one copy in the fastest batch", &CopyRow::least_seconds},
                 {"most_seconds", "s", "Time of one copy in the slowest batch", &CopyRow::most_seconds},
                 {"samples", "count", "Batches of copies that were timed", &CopyRow::samples},
                 {"operations", "count", "Copies or loads in all batches", &CopyRow::operations}});
  return fields;
}

std::vector<record::Field<CopyRateRow>> CopyRateRow::fields() {
  using Row = CopyRateRow;
  auto fields = with_test<Row>({{"test", "", "The test that it is from", &Row::test},
                                {"host", "", "Host of the GPU that makes the copy", &Row::host},
                                {"device", "", "UUID of that GPU", &Row::device}});
  fields.insert(
      fields.end(),
      {{"bytes_per_s", "bytes/s", "The rate in this direction alone; NaN for a latency", &Row::bytes_per_s},
       {"of_class", "ratio", "The rate divided by the typical one for its class of link; NaN if not judged",
        &Row::of_class},
       {"path", "", "How the data went, as in the table paths; for the host, direct or staged", &Row::path},
       {"link", "", "The class of link", &Row::link}});
  return fields;
}

std::vector<record::Field<PeerTestRow>> PeerTestRow::fields() {
  return {{"test", "", "The test's name", &PeerTestRow::test},
          {"status", "", "passed (the bytes were right), failed, skipped or not_tested", &PeerTestRow::status},
          {"reason", "", "Why it did not run, or not in full", &PeerTestRow::reason}};
}

std::string gpu_label(const PeerGpuRow& gpu) {
  return "the GPU at " + gpu.pci_address + " on " + gpu.host;
}

}  // namespace stallmap::peer
