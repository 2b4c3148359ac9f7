#include "collectives/transport/rows.hpp"

namespace stallmap::transport {

std::vector<record::Field<TransportRow>> TransportRow::fields() {
  return {
      {"rank", "", "MPI rank", &TransportRow::rank},
      {"p2p", "count", "Connections over NVLink or PCIe within a node", &TransportRow::p2p},
      {"multi_node_nvlink", "count", "Connections over NVLink between nodes", &TransportRow::multi_node_nvlink},
      {"shm", "count", "Connections through the host's shared memory", &TransportRow::shm},
      {"net", "count", "Connections through the network", &TransportRow::net},
      {"gdr", "count", "Network connections with GPUDirect RDMA", &TransportRow::gdr},
      {"pxn", "count", "Network connections through another GPU's NIC", &TransportRow::pxn},
      {"network", "", "NCCL's name for the network, such as IB or Socket", &TransportRow::network},
      {"nvls", "", "Whether NVLink SHARP is on, available or off; empty if unknown", &TransportRow::nvls},
      {"gdr_possible", "boolean", "Whether DMA-BUF or a peer memory module is there",
       &TransportRow::gdr_possible},
  };
}

std::vector<record::Field<HostTransportRow>> HostTransportRow::fields() {
  return {
      {"host", "", "Host name", &HostTransportRow::host},
      {"within_node", "",
       "How GPUs of the node exchange data: p2p, shm or a network, with commas; empty if none or unknown",
       &HostTransportRow::within_node},
      {"between_nodes", "",
       "How nodes exchange data: NCCL's name for the network, or NVLink; empty if none or unknown",
       &HostTransportRow::between_nodes},
      {"gpudirect_rdma", "",
       "Whether GPUDirect RDMA is on, off or partly on; empty if unknown or there was no network",
       &HostTransportRow::gpudirect_rdma},
      {"nvls", "", "Whether NVLink SHARP is on, available or off; empty if unknown", &HostTransportRow::nvls},
  };
}

}  // namespace stallmap::transport
