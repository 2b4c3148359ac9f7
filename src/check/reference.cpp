#include "health/reference.hpp"
#include "check/check.hpp"
#include "check/rows.hpp"
#include "collectives/peer/peer.hpp"
#include "gpu/gpu.hpp"
#include "record/inventory_rows.hpp"

namespace stallmap::check {

void add_reference(record::Reference& reference) {
  health::add_survey_reference(reference);
  health::add_port_reference(reference);
  health::add_expectation_reference(reference);
  reference.add_all_but(gpu::add_reference, {"/probes/host_stream", "/diagnosis/roofline", "slow_memory",
                                             "no_gpu_visible", "too_large"});
  peer::add_shared_reference(reference);
  reference.add_table<record::FactRow>("/probes/inventory/facts");
  reference.add_table<LoadRow>("/probes/load/gpus");
  reference.add_table<LoopbackRow>("/probes/loopback/ports");
  reference.add_table<LoopbackRow>("/diagnosis/loopback");
  reference.add_table<CheckRow>("/diagnosis/check");
  reference.add_kinds({
      {"cuda_failed", "fail", "CUDA does not start on a GPU that the driver lists.",
       "Drain the node, and check the driver, Fabric Manager and the kernel's log."},
      {"gpu_error", "fail", "CUDA gave an error while a GPU was under load.",
       "Drain the node and reset the GPU. Have it checked if the error comes back."},
      {"low_power", "warn",
       "At level 3, a GPU drew under `least_power` of its power limit in a long matrix test.",
       "Check its clocks and its power supply."},
      {"slow_loopback", "warn",
       "An RDMA port writes to itself at under `slow_loopback` of the rate of the node's other ports.",
       "Check the NIC's PCIe link, and PCI ACS."},
      {"loopback_failed", "warn", "An RDMA port could not write to itself.",
       "Check the locked-memory limit, and for GPU memory that dma-buf or `nvidia-peermem` is there."},
      {"not_tested", "warn",
       "No load was put on some GPUs, because a process uses them, MIG is on, or `CUDA_VISIBLE_DEVICES` leaves "
       "them out.",
       "Run the check again when the GPUs are free."},
      {"incomplete", "warn",
       "The GPUs could not be tested at the level that was asked for. The node is not known to be at fault, "
       "and the exit status is 2.",
       "Remove the obstacle that the finding names, and run again."},
  });
}

}  // namespace stallmap::check
