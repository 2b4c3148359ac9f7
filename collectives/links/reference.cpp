#include "collectives/transport/reference.hpp"
#include "collectives/links/links.hpp"

namespace stallmap::links {

void add_reference(record::Reference& reference) {
  record::add_gpu_work_reference(reference);
  transport::add_reference(reference);
  reference.add_table<RailPortRow>("/probes/rails/ports");
  reference.add_table<DeadPathRow>("/probes/rails/dead_paths");
  reference.add_table<LostTransferRow>("/probes/rails/lost");
  reference.add_table<OpenedPortRow>("/probes/rails/opened");
  reference.add_table<TransferRow>("/probes/{host,gpudirect,gpu}_rail*/transfers");
  reference.add_table<PortUseRow>("/probes/{host,gpudirect,gpu}_rail*/ports");
  reference.add_table<CounterRiseRow>("/probes/{host,gpudirect,gpu}_rail*/counters");
  reference.add_table<LoadedSampleRow>("/probes/{host,gpudirect,gpu}_loaded/samples");
  reference.add_table<RailRateRow>("/diagnosis/rails");
  reference.add_table<LinkRateRow>("/diagnosis/links");
  reference.add_table<PairRateRow>("/diagnosis/pairs");
  reference.add_table<LoadImpactRow>("/diagnosis/loaded");
  reference.add_kinds({
      {"slow_link", "warn or fail",
       "A host's network link is slower than those of like nodes, with two partners or more. `device` is the "
       "port, and is empty if the node is slow on every rail. `direction` is `send`, `receive` or `both`. It "
       "fails only if it was also slow with nothing else running.",
       "Check the port's cable, transceiver and switch port, and the NIC's PCIe link."},
      {"high_latency", "warn or fail",
       "A link's least latency is far above the typical host's. It fails if it was also high with nothing else "
       "running.",
       "Check the port's cable and error counters, and the host's power-saving settings."},
      {"unsteady_link", "warn",
       "Several flows of one link took over five times as long as others between the same nodes.",
       "Look for lost packets on the port, and for other work on the node."},
      {"slow_path", "warn or fail",
       "One pair of hosts is slower than their links allow, though each is sound with other partners. Neither "
       "host is known to be at fault. Only `validate` fails it.",
       "Check the switches and cables on the route between the two."},
      {"uneven_fabric", "warn or fail",
       "So many paths on a rail are slow that they are told as one finding. It fails only in `validate`, and "
       "only if the leaves are known.",
       "Give `validate` a `--topology`, so that it can name an uplink. Look for other jobs' traffic too."},
      {"slow_uplink", "warn or fail",
       "The uplinks of the leaf switch in `switch` carry less than those of the other leaves.",
       "Check the cables from that leaf to the spines. With `--cabling` the finding lists them."},
      {"miscabled", "fail",
       "A port is not on the leaf switch that the topology names: its flows to that leaf's nodes slow down "
       "when the leaf's uplinks are full.",
       "Move the cable, or correct the topology."},
      {"unreachable", "warn or fail",
       "A host hears nobody on a rail, two hosts do not hear each other, or a port is down or missing that "
       "like nodes have up. If no pair of a rail has an answer it only warns, since a firewall can do that, "
       "except in an imported table.",
       "Check the port's state, cable and address, and any firewall."},
      {"slow_rail", "warn or fail",
       "A whole rail, named in `device`, is slower than the best rail with the same line rate. Only `validate` "
       "fails it.",
       "Check that rail's switches, and the PCIe slots of its NICs."},
      {"below_line_rate", "info or warn",
       "A rail's usual rate is under `of_line_rate` of the rate that its ports state. On plain Ethernet it is "
       "only `info`, since one TCP stream may not fill a fast port.",
       "Check the NICs' PCIe links and the MTU, since all nodes share the loss."},
      {"low_line_rate", "warn", "A port came up at a lower rate than the same port on other nodes.",
       "Reseat or replace its cable."},
      {"link_flapped", "fail",
       "A link went down or changed its state during the test, or `least_losses` transfers were given up and "
       "all were with that port.",
       "Reseat or replace its cable or transceiver."},
      {"link_errors", "warn",
       "A port's error counters rose during the test. Counters of congestion and retransmission rise on "
       "victims too, so they are only stored and cited.",
       "Clean or replace its cable or transceiver."},
      {"lost_transfers", "warn or fail",
       "Transfers were given up, and no one port explains it. It fails from `least_losses` transfers.",
       "Look for lost packets on the switches. `/probes/rails/lost` lists the pairs."},
      {"rail_incomplete", "info or warn",
       "Most nodes lack a port that some have up, or every node has a compute port down, which warns.",
       "If the rail should be there, bring its ports up. If not, choose the ports with `--nics`."},
      {"ports_down", "info or warn",
       "These RDMA ports are down on every node, and were not tested. It warns if all RDMA ports are.",
       "If they should be up, check the switches and the subnet manager."},
      {"shared_subnet", "info or warn",
       "Several ports of a node are in one IPv4 subnet and may answer ARP for each other, so traffic can "
       "arrive at the wrong one. It warns on RoCE.",
       "Set `net.ipv4.conf.all.arp_ignore=1`."},
      {"gpudirect_off", "fail", "A host's NIC cannot reach GPU memory, although those of like hosts can.",
       "Check that dma-buf or `nvidia-peermem` is there on that host."},
      {"slow_gpudirect", "warn",
       "A rail carries under `of_verbs` of its rate from host memory when it sends from GPU memory.",
       "Check PCI ACS and the IOMMU, and that each GPU has a NIC near it."},
      {"slow_in_nccl", "warn", "A rail carries under `of_verbs` of its rate in plain RDMA when NCCL drives it.",
       "Check NCCL's settings. The finding gives the likeliest cause."},
      {"congestion", "warn",
       "With `--loaded`: latency or a small all-reduce took over `congested` times as long while the other "
       "nodes were sending.",
       "Check the fabric's congestion control and adaptive routing."},
      {"not_tested", "warn", "A rail, GPU memory or the test under load was left out. The finding says why.",
       "Remove the obstacle that it names, and run again."},
      {"out_of_time", "warn", "`--time` ran out before all pairs of a rail were measured.",
       "Give more `--time`, or `--pairs sparse`."},
      {"cannot_run", "warn", "From a dry run: the real run would be refused on these nodes.",
       "Correct what the finding names."},
  });
}

}  // namespace stallmap::links
