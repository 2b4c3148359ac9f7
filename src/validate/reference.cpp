#include "health/reference.hpp"
#include "collectives/links/links.hpp"
#include "collectives/peer/peer.hpp"
#include "compare/compare.hpp"
#include "gpu/gpu.hpp"
#include "record/inventory_rows.hpp"
#include "site/site.hpp"
#include "validate/rows.hpp"
#include "validate/validate.hpp"

namespace stallmap::validate {

void add_reference(record::Reference& reference) {
  health::add_survey_reference(reference);
  health::add_expectation_reference(reference);
  reference.add_all_but(gpu::add_reference, {"/diagnosis/roofline", "too_large"});
  peer::add_shared_reference(reference);
  reference.add_all_but(links::add_reference, {"/probes/{host", "/diagnosis/pairs", "/diagnosis/loaded",
                                               "congestion", "not_tested", "out_of_time", "cannot_run"});
  reference.add_all_but(compare::add_reference,
                        {"changes", "rate_rose", "rates_missing", "new_run_failed", "new_warning"});
  reference.add_kinds(
      {{"data_unusable", "warn",
        "From a dry run: the real run would be refused, because a node cannot read the data folder.",
        "Check `--data`, and that its file system is mounted on every node."}});
  reference.add_table<record::FactRow>("/probes/inventory/facts");
  reference.add_table<links::CounterRiseRow>("/probes/inventory/counters");
  reference.add_table<record::SilentPairRow>("/probes/reach/silent");
  reference.add_table<CpuRow>("/probes/cpu/ranks");
  reference.add_table<StorageRow>("/probes/storage/hosts");
  reference.add_table<FlowRow>("/probes/{,gpudirect_,gpu_}flows_rail*/flows");
  reference.add_table<links::PortUseRow>("/probes/{,gpudirect_,gpu_}flows_rail*/ports");
  reference.add_table<GroupTimeRow>("/probes/collectives/groups");
  reference.add_table<HeatRow>("/probes/heat/steps");
  reference.add_table<site::CableRow>("/probes/cabling/cables");
  reference.add_table<site::TrunkRow>("/probes/cabling/trunks");
  reference.add_table<record::MetricRow>("/probes/baseline/metrics");
  reference.add_table<record::FactRow>("/probes/baseline/facts",
                                       "What each node had in the baseline, and how it was set");
  reference.add_table<SignoffRow>("/diagnosis/signoff");
  reference.add_table<PartRow>("/diagnosis/parts");
  reference.add_table<CoverageRow>("/diagnosis/coverage");
  reference.add_table<TimedPairRow>("/diagnosis/pairs");
  reference.add_table<UplinkRow>("/diagnosis/uplinks");
  reference.add_table<GroupTimeRow>("/diagnosis/collectives");
  reference.add_table<compare::ChangeRow>("/diagnosis/changes");
  reference.add_kinds({
      {"incomplete", "warn or fail",
       "Some hardware was not tested, so nothing is signed off. Beside another failure it only warns.",
       "Remove the obstacle that the finding names, or accept the gap with the `--waive` that it gives."},
      {"not_tested", "warn", "A rail or a collective could not be tested. The finding says why.",
       "Remove the obstacle that it names, and run again."},
      {"missing_hardware", "fail",
       "A node has fewer CPUs, GPUs or NVLinks, or less memory, than like nodes have or than it had in the "
       "baseline.",
       "Find the missing part. Check too that the job asked for whole nodes."},
      {"cuda_failed", "fail", "CUDA has no GPU on this node, although it has on the other nodes of its model.",
       "Drain the node, and check the driver, Fabric Manager and the kernel's log."},
      {"slow_gpu", "warn or fail", "After the load of `--soak`, a GPU runs more slowly than like GPUs.",
       "Check its cooling. The finding cites its telemetry."},
      {"slow_cpu", "warn or fail",
       "A node's slowest CPU does less work in a second of CPU time than those of like nodes. It fails beyond "
       "`--cpu-loss`.",
       "Check its clock, its power limit and its cooling."},
      {"slow_storage", "warn or fail",
       "A node reads `--data` more slowly than like nodes, by more than `--storage-loss`. It fails only if it "
       "is also slow when it reads alone.",
       "Check its mount and its path to the storage."},
      {"slow_group", "warn",
       "A collective within the leaf in `switch` is slower than within like leaves, though no part failed.",
       "Run `stallmap collective` on that leaf's nodes, and look for other jobs' traffic."},
      {"below_line_rate", "warn",
       "The all-reduce reaches under `of_rails` of what a node's rails carried in their own tests.",
       "Check NCCL's settings. The finding gives the likeliest cause."},
      {"most_links_slow", "warn",
       "A few nodes are far faster on a rail than the rest, so most nodes may share a fault.",
       "Name the slow nodes in `--changed`, to have them judged against the others."},
      {"rail_down", "fail", "The baseline had a rail that no node has now.",
       "Check that rail's switches and its subnet manager."},
      {"unreachable", "fail", "A port carried data in the baseline, and is now down or missing.",
       "Check the port's state and cable."},
      {"miscabled", "fail",
       "By the file of `--cabling`, a port is on another switch than the topology or its neighbours say, or on "
       "a switch of another rail.",
       "Move the cable, or correct the topology."},
      {"low_line_rate", "warn",
       "In the file of `--cabling`, a cable runs at another width or speed than those of like ports.",
       "Reseat or replace the cable."},
      {"narrow_pcie", "fail", "A NIC's PCIe link is narrower than the same NIC's on like nodes.",
       "Reseat the card or its riser."},
      {"odd_setting", "warn",
       "A node differs from like nodes in its MTU, IOMMU mode, locked-memory limit, kernel, driver, firmware, "
       "or the distance from GPU to NIC.",
       "Bring the node into line with the others."},
      {"below_pcie_maximum", "warn", "A NIC's PCIe link runs below what the NIC could do.",
       "Check that the card is in the slot meant for it, and the BIOS's PCIe settings."},
      {"iommu", "warn",
       "The IOMMU translates addresses, which can slow or stop GPUDirect. Grace nodes need that, and are not "
       "reported.",
       "On bare metal, boot with `iommu=pt`."},
      {"locked_memory", "warn", "The job's limit on locked memory is not `unlimited`, and RDMA can exceed it.",
       "Raise the limit for `slurmd` and for jobs."},
      {"far_nic", "warn", "Some GPUs have no RDMA NIC on their own socket.",
       "Check that no NIC is missing. If the node is built that way, expect slower GPUDirect."},
      {"several_models", "info", "The nodes are of several models, and each is compared only with its own.",
       "Include at least three nodes of each model."},
  });
}

}  // namespace stallmap::validate
