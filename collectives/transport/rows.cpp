#include "collectives/transport/rows.hpp"

namespace stallmap::transport {

std::vector<record::Field<TransportRow>> TransportRow::fields() {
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

std::vector<record::Field<HostTransportRow>> HostTransportRow::fields() {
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

}  // namespace stallmap::transport
