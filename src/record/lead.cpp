#include "record/lead.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"

namespace stallmap::record {
namespace {

/// Such as "the network link eth0 of gpu017".
std::string part_in_words(const Finding& finding) {
  constexpr std::array kWords{"the measurement",  "the settings",     "the data",    "the hardware",
                              "the CPUs",         "the memory",       "the GPU",     "the links of the GPU",
                              "the network link", "the network path", "the uplinks", "the network",
                              "the storage"};
  std::string part = kWords.at(static_cast<std::size_t>(finding.part));
  const bool of_gpu = finding.part == Part::gpu || finding.part == Part::gpu_link;
  if (of_gpu && finding.scope != Scope::device) part += "s";
  if (of_gpu && !finding.pci_address.empty()) part += " at " + finding.pci_address;
  if (finding.part == Part::link && !finding.device.empty()) part += " " + finding.device;
  if (!finding.hosts.empty()) return part + (of_gpu ? " on " : " of ") + base::host_list(finding.hosts);
  return finding.switch_name.empty() ? part : part + " of switch " + finding.switch_name;
}

bool blames_hardware(const Finding& finding) {
  return finding.part > Part::data;
}

bool joins_two_hosts(const Finding& finding) {
  return finding.scope == Scope::pair && finding.hosts.size() == 2;
}

/// `first` is the first failure among the `findings`.
std::string advice_on(const Finding& first, const std::vector<Finding>& findings) {
  if (!first.advice.empty()) return first.advice;
  if (!blames_hardware(first)) return "Put that right, then run the same command again.";
  if (joins_two_hosts(first) && std::ranges::count(findings, Severity::fail, &Finding::severity) > 1) {
    return fmt::format(
        "Look for a switch or a cable that the failures below share, starting between {} and {}.",
        first.hosts[0], first.hosts[1]);
  }
  if (joins_two_hosts(first)) {
    return fmt::format(
        "Have the cables and switches between {} and {} checked. Until then, keep the two in separate jobs.",
        first.hosts[0], first.hosts[1]);
  }
  if (first.hosts.empty()) return fmt::format("Have {} checked, then measure again.", part_in_words(first));
  std::set<std::string> hosts;
  std::set<std::string> parts;
  for (const Finding& finding : findings) {
    if (finding.severity != Severity::fail || !blames_hardware(finding)) continue;
    parts.insert(part_in_words(finding));
    if (!joins_two_hosts(finding)) hosts.insert(finding.hosts.begin(), finding.hosts.end());
  }
  return fmt::format("Have {} checked. Until then, keep jobs off {} with Slurm's --exclude={}",
                     parts.size() > 1 ? "the parts that failed" : part_in_words(first),
                     hosts.size() > 1 ? "those nodes" : "that node",
                     base::shell_word(base::host_list({hosts.begin(), hosts.end()})));
}

/// Empty if there are none.
std::string advice_on_warnings(const std::vector<Finding>& findings) {
  const auto count = std::ranges::count(findings, Severity::warn, &Finding::severity);
  if (count == 0) return "";
  const std::string read =
      fmt::format("Read the {} below", count == 1 ? "warning" : base::counted(count, "warning"));
  const auto suspect = std::ranges::find_if(findings, [](const Finding& finding) {
    return finding.severity == Severity::warn && blames_hardware(finding) && !finding.hosts.empty();
  });
  return suspect == findings.end() ? read + " before you rely on this result."
                                   : fmt::format("{}. If a second run shows the same, have {} checked.", read,
                                                 part_in_words(*suspect));
}

}  // namespace

std::string cause_in_words(const std::string& name) {
  if (name == name_of(Resource::host)) return "training process";
  return name == name_of(Resource::imbalance) ? "uneven work" : name;
}

std::string advice_on_verdict(const Diagnosis& diagnosis) {
  const Verdict& verdict = diagnosis.verdict.value();
  if (!verdict.advice.empty()) return verdict.advice;
  if (!diagnosis.remedies.empty()) return remedy_text(diagnosis.remedies.front(), diagnosis.end_to_end);
  if (!verdict.limit.limiter)
    return "Put that right and measure again. Buy nothing on the strength of this result.";
  if (verdict.limit.limiter == Resource::gpu && !verdict.limit.names_any())
    return "Nothing. Faster storage, more CPUs or a faster network would gain little.";
  return "No setting that stallmap knows would gain much. The table shows where the time goes.";
}

std::string claim_of(const Finding& finding) {
  constexpr std::size_t kWordsAround = 6;
  const std::string& claim = finding.claim.empty() ? finding.text : finding.claim;
  if (base::word_count(claim) + kWordsAround <= kMostAnswerWords) return claim;
  std::string kind = finding.kind;
  std::ranges::replace(kind, '_', ' ');
  return fmt::format("Something is wrong with {} ({}); the findings below say what.", part_in_words(finding),
                     kind);
}

std::string failure_line(const std::vector<Finding>& findings) {
  const auto first = std::ranges::find(findings, Severity::fail, &Finding::severity);
  if (first == findings.end()) return "";
  const auto more = std::ranges::count(findings, Severity::fail, &Finding::severity) - 1;
  return claim_of(*first) +
         (more > 0 ? fmt::format(" See {} below.", base::counted(more, "more failure")) : "");
}

void lead_with(const std::vector<std::string>& sentences, Diagnosis& diagnosis) {
  std::vector<std::string> first;
  std::vector<std::string> rest;
  std::size_t words = 0;
  for (const std::string& sentence : sentences) {
    words += base::word_count(sentence);
    if (!sentence.empty()) (first.empty() || words <= kMostAnswerWords ? first : rest).push_back(sentence);
  }
  diagnosis.headline = base::join(first, " ");
  diagnosis.detail = base::join(rest, " ");
}

std::string remedy_text(const Remedy& remedy, base::SamplesPerSecond rate) {
  const bool has_range = !std::isnan(remedy.low);
  if (remedy.cost == "none" || (!has_range && (remedy.cost != "free" || std::isnan(remedy.samples_per_s))))
    return remedy.text;
  const char* subject = remedy.cost == "free"     ? "That is free, and"
                        : remedy.cost == "repair" ? "A sound node in its place"
                                                  : "That";
  const std::string range =
      fmt::format("{} to {}", base::format_number(remedy.low), base::format_number(remedy.high));
  if (std::isnan(remedy.samples_per_s))
    return fmt::format("{} {} would give {} samples/s.", remedy.text, subject, range);
  return fmt::format("{} {} would give about {} samples/s (+{}{}).", remedy.text, subject,
                     base::format_number(remedy.samples_per_s),
                     base::format_percent(std::fmax(remedy.samples_per_s / rate - 1, 0)),
                     has_range ? ", range " + range : "");
}

std::string next_step_of(const RunRecord& record, const Diagnosis& diagnosis, bool comparable) {
  if (!diagnosis.next_step.empty()) return diagnosis.next_step;
  const std::vector<Finding>& findings = diagnosis.findings;
  if (const auto failure = std::ranges::find(findings, Severity::fail, &Finding::severity);
      failure != findings.end())
    return advice_on(*failure, findings);
  if (diagnosis.verdict) return advice_on_verdict(diagnosis);
  if (record.status != run_status::kComplete)
    return "The command did not get to its end, so run it again. Below is how far it got.";
  if (std::string advice = advice_on_warnings(findings); !advice.empty()) return advice;
  for (const Finding& finding : findings) {
    if (!finding.advice.empty()) return finding.advice;
  }
  return comparable ? "Nothing; no fault was found. Keep the results, so that stallmap compare can tell if a "
                      "later run is slower."
                    : "Nothing; no fault was found.";
}

}  // namespace stallmap::record
