#include "site/site.hpp"

namespace stallmap::site {

void add_reference(record::Reference& reference) {
  reference.add_table<TopologyRow>("topology");
  reference.add_table<SwitchRow>("switches");
}

void add_topology_reference(record::Reference& reference) {
  reference.add_table<TopologyRow>("/probes/topology/totals");
  reference.add_table<SwitchRow>("/probes/topology/switches");
  reference.add_table<LeafRow>("/probes/topology/leaves");
}

}  // namespace stallmap::site
