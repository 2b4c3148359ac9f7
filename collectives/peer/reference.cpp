#include "collectives/peer/peer.hpp"

namespace stallmap::peer {

void add_reference(record::Reference& reference) {
  reference.add_all_but(add_shared_reference, {"slow_pcie", "slow_nvlink"});
  reference.add_kinds({
      {"slow_link", "warn or fail",
       "With a `device`, that GPU's copies to or from the host are slow. Without one, all GPUs of a node are "
       "slow with each other, or their total with the host is. It only warns for a total, or where far memory "
       "or the kind of link could explain it.",
       "Check the PCIe link and the NUMA placement, or for copies between GPUs the NVSwitches."},
      {"incomplete", "warn", "`--time` ran out before some tests were complete.",
       "Give more `--time`, or choose fewer with `--tests`."},
      {"too_large", "warn",
       "From a dry run: the real run would be refused, because it needs more memory or disk space than there "
       "is.",
       "Ask for more, or make the sizes smaller."},
  });
  reference.add_table<PeerTestRow>("/diagnosis/tests");
  reference.add_table<PeerGpuRow>("/diagnosis/gpus");
  reference.add_table<PeerPathRow>("/diagnosis/paths");
  reference.add_table<CopyRateRow>("/diagnosis/totals",
                                   "Sums of copies that ran at once, for a node or for the centre of a fan");
}

void add_shared_reference(record::Reference& reference) {
  record::add_gpu_work_reference(reference);
  reference.add_table<PeerGpuRow>("/probes/paths/gpus");
  reference.add_table<PeerPathRow>("/probes/paths/paths");
  reference.add_table<CopyRow>("/probes/{host,pairs,fabric,at_once,sizes,fan,local}/copies");
  reference.add_table<CopyRateRow>("/diagnosis/copies");
  reference.add_kinds({
      {"slow_gpu", "warn or fail",
       "All copies between this GPU and other GPUs are slow for their class of link. `direction` is `send`, "
       "`receive` or `both`. It only warns if a single test shows it, on unknown links, and on PCIe beyond one "
       "switch.",
       "Check the GPU's NVLinks and PCIe link. The finding cites its telemetry."},
      {"slow_path", "warn or fail",
       "Copies between one pair of GPUs are slow for their class of link. `device` has both UUIDs, with the "
       "sender first. It only warns if a single test shows it, on unknown links, and on PCIe beyond one "
       "switch.",
       "Check the NVLinks or the PCIe switch between the two."},
      {"slow_pcie", "warn or fail",
       "A GPU's copies to or from the host are slow, or all copies over PCIe on a node are. `peer` calls this "
       "`slow_link`.",
       "Check the PCIe link's width and generation, and reseat the GPU or its riser."},
      {"slow_nvlink", "warn or fail",
       "All GPUs of a node are slow with each other over NVLink. `peer` calls this `slow_link`.",
       "Check the node's NVSwitches and Fabric Manager."},
      {"no_peer_access", "info, warn or fail",
       "CUDA will not let these GPUs reach each other's memory. It fails if NVLink joins them, and is only "
       "`info` if it looks like the node's design.",
       "Check the driver, the IOMMU and PCI ACS."},
      {"nvlink_down", "warn or fail",
       "A GPU has fewer NVLinks up than others of its model. It fails on a node with NVSwitches.",
       "Drain the node and reboot it. Have the baseboard or the bridges checked if the links stay down."},
      {"under_pcie_rate", "warn",
       "Copies between host and GPU reach under `least_of_pcie` of the slot's rate. This needs no other GPU to "
       "compare with.",
       "Check the link's state, the IOMMU, and other load on the node."},
      {"far_memory", "warn", "Host buffers could not be put on their GPU's NUMA node, which slows copies.",
       "Ask for whole nodes with `--exclusive`, and leave out `--mem-bind`."},
      {"pairs_not_tested", "info or warn",
       "Some pairs of GPUs could not be tested, because a cgroup hides one, CUDA refused to share memory, or "
       "they are MIG slices, which is only `info`.",
       "Follow the cure in the finding. Usually it is `--gpus-per-node=N --gpu-bind=none`."},
      {"narrow_slot", "info",
       "A GPU is in a slot with fewer lanes than the others have, so it is not compared with them.",
       "Nothing, if the node is built that way."},
      {"link_unknown", "info",
       "Neither CUDA nor NVML tells how the GPUs are linked, so slow copies can only warn.",
       "Let every rank see all of its node's GPUs."},
  });
}

}  // namespace stallmap::peer
