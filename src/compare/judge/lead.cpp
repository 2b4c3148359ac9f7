#include "record/lead.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "compare/judge.hpp"
#include "compare/rows.hpp"

namespace stallmap::compare {
namespace {

using record::Finding;
using record::Severity;

bool is_setting(const Finding& finding) {
  return finding.kind == "setting_changed";
}

/// The first few, as sentences. Empty if none changed.
std::string changed_settings(const std::vector<Finding>& findings) {
  constexpr std::size_t kMost = 3;
  std::vector<std::string> changes;
  for (const Finding& finding : findings) {
    if (is_setting(finding) && changes.size() < kMost) changes.push_back(finding.text);
  }
  return base::join(changes, " ");
}

std::string with_verdict(const std::string& changes, const Comparable& now) {
  const std::string verdict = job_fact(now, kVerdictText);
  return std::string(base::trim(changes + (verdict.empty() ? "" : " In the new run: " + verdict)));
}

/// A job's own rate falls for many reasons, and only its verdict tells whether hardware is one.
std::string advice_on_slower_job(const Comparable& now, bool settings_changed) {
  const bool stalls = !job_fact(now, kVerdictStalls).empty();
  if (stalls && job_fact(now, kVerdictCost) != "buy") return job_fact(now, kVerdictAdvice);
  if (settings_changed)
    return "Undo the change of settings below and measure again, to see whether it is the cause.";
  if (stalls)
    return "Before you buy anything, find what has changed, in the job or on the nodes, where it now stalls.";
  if (job_fact(now, kVerdictText).empty())
    return "The new run has no verdict, so the cause is not known. Read its own summary with stallmap report.";
  return "The job does not stall, so its compute takes longer. Look for a change in the model or its "
         "libraries; "
         "if there is none, test the GPUs with stallmap gpu.";
}

void lead_with_fall(const Comparable& now, record::Diagnosis& diagnosis) {
  const Finding& first = diagnosis.findings.front();
  diagnosis.headline = record::failure_line(diagnosis.findings);
  if (first.kind != "rate_fell" || first.scope != record::Scope::job) return;
  const std::string changes = changed_settings(diagnosis.findings);
  const auto rows = record::rows_of<ChangeRow>(diagnosis, "changes");
  if (std::ranges::count(rows, "training", &ChangeRow::kind) > 0) {
    diagnosis.next_step = advice_on_slower_job(now, !changes.empty());
    diagnosis.detail = with_verdict(changes, now);
  } else if (!changes.empty()) {
    diagnosis.next_step =
        "Undo the change of settings below and measure again, before you suspect the hardware.";
    diagnosis.detail = changes;
  } else if (first.part == record::Part::node) {
    diagnosis.next_step =
        "Measure again on nodes of your own. If the rate stays low, test them with stallmap validate.";
  }
}

void lead_with_rise(Finding& rise, const Comparable& old, const Comparable& now, record::Diagnosis& diagnosis) {
  const bool judged = !job_fact(now, kVerdictText).empty();
  const std::string before = job_fact(old, kVerdictStalls);
  const std::string after = job_fact(now, kVerdictStalls);
  const bool gone = judged && !before.empty() &&
                    std::ranges::count(base::split(after, ','), before.substr(0, before.find(','))) == 0;
  if (gone) rise.text += after.empty() ? " The stall is gone." : " The earlier stall is gone.";
  diagnosis.headline = rise.text;
  diagnosis.detail = with_verdict(changed_settings(diagnosis.findings), now);
  // A change of settings is how the gain was made, and no reason to doubt it.
  if (std::ranges::any_of(diagnosis.findings, [](const Finding& finding) {
        return finding.severity == Severity::warn && !is_setting(finding);
      }))
    return;
  diagnosis.next_step = after.empty() ? "Keep what you changed."
                                      : "Keep what you changed. To gain more: " + job_fact(now, kVerdictAdvice);
}

}  // namespace

void add_lead(const Comparable& old, const Comparable& now, record::Diagnosis& diagnosis) {
  std::vector<Finding>& findings = diagnosis.findings;
  if (!findings.empty() && findings.front().severity == Severity::fail) return lead_with_fall(now, diagnosis);
  if (const auto rise = std::ranges::find(findings, "rate_rose", &Finding::kind); rise != findings.end())
    return lead_with_rise(*rise, old, now, diagnosis);
  const std::size_t compared = diagnosis.table("changes").rows();
  if (compared == 0) {
    diagnosis.headline = "No rate could be compared.";
    diagnosis.next_step = "Compare two runs of the same command, with the same settings and on the same nodes.";
    return;
  }
  diagnosis.headline =
      fmt::format("Nothing got slower: {} compared, and none fell by more than noise{}.",
                  base::counted(compared, "rate was", "rates were"),
                  findings.empty() ? ". Nothing else changed either" : "; see the notes below");
}

}  // namespace stallmap::compare
