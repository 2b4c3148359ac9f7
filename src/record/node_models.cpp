#include "record/inventory_rows.hpp"
#include "record/record.hpp"

namespace stallmap::record {

std::map<std::string, std::string> models_of(const RunRecord& record) {
  std::map<std::string, std::string> models;
  for (const NodeRow& node : from_table<NodeRow>(record.nodes)) models[node.host] = node.cpu_model;
  for (const FactRow& fact : stored_rows<FactRow>(record, kInventoryProbe, "facts")) {
    if (fact.name == "gpu_model") models[fact.host] += " with " + fact.value;
  }
  return models;
}

}  // namespace stallmap::record
