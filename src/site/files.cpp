#include "site/files.hpp"

#include "base/files.hpp"
#include "options/text_file.hpp"
#include "record/inventory_rows.hpp"
#include "record/schema.hpp"
#include "session/feature.hpp"
#include "session/sampling.hpp"
#include "session/summary_output.hpp"
#include "site/readers.hpp"

namespace stallmap::site {

namespace {

constexpr base::Bytes kLargestSiteFile = 128 * base::kMiB;

}  // namespace

void store_topology(record::RunRecord& record, const std::string& path, const options::Settings& settings) {
  const Topology topology = parse_topology(options::read_text_file(path, "topology", kLargestSiteFile), path,
                                           settings.text("topology-name").value_or(""));
  record.probe(kTopologyProbe) = {kTopologyProbe,
                                  record::probe_status::kPassed,
                                  "",
                                  "",
                                  {{"file", path}},
                                  {{"totals", record::to_table(std::vector{topology.totals})},
                                   {"switches", record::to_table(topology.switches)},
                                   {"leaves", record::to_table(topology.leaves)}}};
}

void store_cabling(record::RunRecord& record, const std::string& path) {
  const std::string text = options::read_text_file(path, "cabling dump", kLargestSiteFile);
  std::vector<CableRow> cables = parse_ibnetdiscover(text, path);
  std::set<std::string> leaves;
  for (const CableRow& cable : cables) leaves.insert(cable.leaf_guid);
  std::vector<TrunkRow> trunks = parse_trunks(text);
  std::erase_if(trunks, [&](const TrunkRow& trunk) { return !leaves.contains(trunk.switch_guid); });
  std::map<std::string, record::PortRow> ports;
  for (const record::PortRow& port : record::from_table<record::PortRow>(record.ports))
    ports[plain_guid(port.guid)] = port;
  for (CableRow& cable : cables) {
    if (const auto port = ports.find(cable.guid); port != ports.end())
      std::tie(cable.host, cable.nic) = std::pair(port->second.host, name_of(port->second));
  }
  record.probe(kCablingProbe) = {kCablingProbe,
                                 record::probe_status::kPassed,
                                 "",
                                 "",
                                 {{"file", path}},
                                 {{"cables", record::to_table(cables)}, {"trunks", record::to_table(trunks)}}};
}

}  // namespace stallmap::site
