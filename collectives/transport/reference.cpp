#include "collectives/transport/reference.hpp"

#include "collectives/transport/rows.hpp"

namespace stallmap::transport {

void add_reference(record::Reference& reference) {
  reference.add_table<TransportRow>("/probes/transport/ranks");
  reference.add_table<HostTransportRow>("/diagnosis/transport");
  reference.add_kinds({
      {"socket_fallback", "warn", "NCCL used TCP sockets on a host that has an InfiniBand or RoCE port up.",
       "Check `NCCL_IB_DISABLE`, `NCCL_IB_HCA` and `NCCL_NET`, and that the job can see libibverbs and "
       "`/dev/infiniband`."},
      {"gpudirect_off", "warn", "NCCL sent a rank's RDMA traffic through host memory, without GPUDirect RDMA.",
       "Check that dma-buf or `nvidia-peermem` is there, that each GPU has a NIC near it, and "
       "`NCCL_NET_GDR_LEVEL`."},
      {"shared_memory", "info", "GPUs of one node exchanged data through host memory, and not directly.",
       "Run `stallmap peer`, which says why."},
  });
}

}  // namespace stallmap::transport
