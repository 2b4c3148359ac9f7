#include <fmt/format.h>

#include "base/text.hpp"
#include "collectives/links/links.hpp"
#include "health/judge.hpp"
#include "output/layout.hpp"
#include "validate/judge.hpp"
#include "validate/rows.hpp"

namespace stallmap::validate {

using Rows = std::vector<std::vector<std::string>>;

std::string validate_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  Rows rows{{"part", "pass", "fail", "not tested", ""}};
  const auto count = [](std::int64_t parts) { return parts > 0 ? std::to_string(parts) : "-"; };
  for (const auto& row : record::rows_of<CoverageRow>(diagnosis, "coverage"))
    rows.push_back({row.part, count(row.passed), count(row.failed), count(row.not_tested), row.reason});
  std::string text = output::lead_text(diagnosis) + "\n" + output::columns(rows, "<>>><") +
                     links::rails_text(record, diagnosis) + health::faulty_gpus_text(diagnosis);
  for (const auto& row : record::rows_of<SignoffRow>(diagnosis, "signoff")) {
    if (!std::isnan(row.pair_coverage))
      text += fmt::format("\nOf the pairs of nodes, {} were timed and {} checked for reachability.\n",
                          base::format_percent(row.pair_coverage),
                          base::format_percent(std::fmax(row.reach_coverage, 0)));
    if (!row.exclude.empty())
      text += fmt::format("\nTo avoid the faults, give Slurm --exclude={}\n", base::shell_word(row.exclude));
  }
  const auto actions = record::rows_of<health::ActionRow>(diagnosis, "actions");
  if (!actions.empty())
    text += "An administrator can drain the nodes with the following. stallmap has not run it:\n";
  for (const health::ActionRow& action : actions) text += "  " + action.command + "\n";
  return text;
}

}  // namespace stallmap::validate
