#include "core/collective_rows.hpp"

namespace stallmap::core {

std::vector<Field<MemberRow>> MemberRow::fields() {
  return {
      {"rank", "", "MPI rank", &MemberRow::rank},
      {"group", "", "Its colour under NCCL_TESTS_SPLIT; else 0", &MemberRow::group},
      {"pid", "", "Process id", &MemberRow::pid},
      {"device", "", "CUDA's number for its GPU; -1 for host memory", &MemberRow::device},
      {"nvlinks", "count", "Its GPU's NVLinks that are up", &MemberRow::nvlinks},
  };
}

std::vector<Field<CaseRow>> CaseRow::fields() {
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

std::vector<Field<CaseTimeRow>> CaseTimeRow::fields() {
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

std::vector<Field<CaseSampleRow>> CaseSampleRow::fields() {
  return {
      {"case", "", "The loop", &CaseSampleRow::id},
      {"rank", "", "MPI rank", &CaseSampleRow::rank},
      {"seconds", "s", "The iteration's time over its operations", &CaseSampleRow::seconds},
  };
}

std::vector<Field<CaseTrafficRow>> CaseTrafficRow::fields() {
  return {
      {"case", "", "The loop", &CaseTrafficRow::id},
      {"host", "", "Host name", &CaseTrafficRow::host},
      {"nic", "", "The port", &CaseTrafficRow::nic},
      {"sent_bytes", "bytes", "By the port's counter, so other jobs' too", &CaseTrafficRow::sent_bytes},
      {"received_bytes", "bytes", "By the port's counter, so other jobs' too", &CaseTrafficRow::received_bytes},
  };
}

std::vector<Field<TransportRow>> TransportRow::fields() {
  return {
      {"rank", "", "MPI rank", &TransportRow::rank},
      {"p2p", "count", "Connections over NVLink or PCIe within a node", &TransportRow::p2p},
      {"multi_node_nvlink", "count", "Connections over NVLink between nodes", &TransportRow::multi_node_nvlink},
      {"shm", "count", "Connections through the host's shared memory", &TransportRow::shm},
      {"net", "count", "Connections through the network", &TransportRow::net},
      {"gdr", "count", "Of those, the ones with GPUDirect RDMA", &TransportRow::gdr},
      {"pxn", "count", "Of those, the ones through another GPU's NIC", &TransportRow::pxn},
      {"network", "", "NCCL's name for the network that they use, such as IB or Socket",
       &TransportRow::network},
      {"nvls", "", "on, available or off; empty if unknown", &TransportRow::nvls},
      {"gdr_possible", "boolean", "Whether DMA-BUF or a peer memory module is there",
       &TransportRow::gdr_possible},
  };
}

}  // namespace stallmap::core
