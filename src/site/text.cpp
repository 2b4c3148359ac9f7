#include "output/layout.hpp"
#include "site/judge.hpp"
#include "site/rows.hpp"

namespace stallmap::site {

std::string topology_text(const record::RunRecord& /*record*/, const record::Diagnosis& diagnosis) {
  std::vector<std::vector<std::string>> rows{{"level", "name", "below it"}};
  for (const auto& row : record::rows_of<SwitchRow>(diagnosis, "switches"))
    rows.push_back({std::to_string(row.level), row.name, row.nodes + row.children});
  return output::lead_text(diagnosis) + "\n" + output::columns(rows, "><<");
}

}  // namespace stallmap::site
