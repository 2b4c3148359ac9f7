#include "site/rows.hpp"

namespace stallmap::site {

std::vector<record::Field<LeafRow>> LeafRow::fields() {
  return {
      {"host", "", "Host name", &LeafRow::host},
      {"leaf", "", "Its leaf; several are joined by +", &LeafRow::leaf},
  };
}

std::vector<record::Field<SwitchRow>> SwitchRow::fields() {
  return {
      {"name", "", "Its name", &SwitchRow::name},
      {"level", "", "0 for a leaf or a block", &SwitchRow::level},
      {"nodes", "", "Those on a leaf, as a host list", &SwitchRow::nodes},
      {"children", "", "The switches below another, as a host list", &SwitchRow::children},
  };
}

std::vector<record::Field<TopologyRow>> TopologyRow::fields() {
  return {
      {"nodes", "count", "Distinct nodes", &TopologyRow::nodes},
      {"leaves", "count", "Leaf switches or blocks", &TopologyRow::leaves},
      {"upper_switches", "count", "Switches above those", &TopologyRow::upper_switches},
      {"roots", "count", "Switches with no parent", &TopologyRow::roots},
      {"kind", "", "tree, block or flat", &TopologyRow::kind},
  };
}

std::vector<record::Field<CableRow>> CableRow::fields() {
  return {
      {"host", "", "From the port's GUID where the job has it, else from its description", &CableRow::host},
      {"nic", "", "The same", &CableRow::nic},
      {"guid", "", "Of the host's port", &CableRow::guid},
      {"leaf", "", "The switch's name", &CableRow::leaf},
      {"leaf_guid", "", "Its GUID", &CableRow::leaf_guid},
      {"leaf_port", "", "The port on it", &CableRow::leaf_port},
      {"link", "", "Width and speed, as 4xNDR", &CableRow::link},
  };
}

std::vector<record::Field<TrunkRow>> TrunkRow::fields() {
  return {
      {"switch_guid", "", "Of the leaf", &TrunkRow::switch_guid},
      {"port", "", "On the leaf", &TrunkRow::port},
      {"peer", "", "The other switch", &TrunkRow::peer},
      {"peer_port", "", "On that switch", &TrunkRow::peer_port},
      {"link", "", "Width and speed, such as 4xNDR", &TrunkRow::link},
  };
}

}  // namespace stallmap::site
