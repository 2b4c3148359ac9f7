#include "site/rows.hpp"

namespace stallmap::site {

std::vector<record::Field<LeafRow>> LeafRow::fields() {
  return {
      {"host", "", "Host name", &LeafRow::host},
      {"leaf", "", "The node's leaf switch or block; several are joined by +", &LeafRow::leaf},
  };
}

std::vector<record::Field<SwitchRow>> SwitchRow::fields() {
  return {
      {"name", "", "The name of the switch or block", &SwitchRow::name},
      {"level", "", "Its height in the tree: 0 for a leaf or a block", &SwitchRow::level},
      {"nodes", "", "The nodes on a leaf, as a host list", &SwitchRow::nodes},
      {"children", "", "The switches below an upper switch, as a host list", &SwitchRow::children},
  };
}

std::vector<record::Field<TopologyRow>> TopologyRow::fields() {
  return {
      {"nodes", "count", "Distinct nodes", &TopologyRow::nodes},
      {"leaves", "count", "Leaf switches or blocks", &TopologyRow::leaves},
      {"upper_switches", "count", "Switches above the leaves", &TopologyRow::upper_switches},
      {"roots", "count", "Switches with no parent", &TopologyRow::roots},
      {"kind", "", "tree, block or flat", &TopologyRow::kind},
  };
}

std::vector<record::Field<CableRow>> CableRow::fields() {
  return {
      {"host", "",
       "Host name, found by the port's GUID if the job has that port, and otherwise from its description",
       &CableRow::host},
      {"nic", "", "The port's name, found in the same way", &CableRow::nic},
      {"guid", "", "The GUID of the host's port", &CableRow::guid},
      {"leaf", "", "The switch's name", &CableRow::leaf},
      {"leaf_guid", "", "The switch's GUID", &CableRow::leaf_guid},
      {"leaf_port", "", "The port's number on the switch", &CableRow::leaf_port},
      {"link", "", "Width and speed, as 4xNDR", &CableRow::link},
  };
}

std::vector<record::Field<TrunkRow>> TrunkRow::fields() {
  return {
      {"switch_guid", "", "The leaf switch's GUID", &TrunkRow::switch_guid},
      {"port", "", "The port's number on the leaf", &TrunkRow::port},
      {"peer", "", "The switch at the other end", &TrunkRow::peer},
      {"peer_port", "", "The port's number on that switch", &TrunkRow::peer_port},
      {"link", "", "Width and speed, such as 4xNDR", &TrunkRow::link},
  };
}

}  // namespace stallmap::site
