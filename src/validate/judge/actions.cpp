#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "validate/judge/signoff.hpp"

namespace stallmap::validate {
namespace {

/// A name from a file must stay one word in a shell.
std::string for_shell(std::string text) {
  std::erase(text, '\'');
  return "'" + text + "'";
}

/// The one number that says how bad it is. Empty for a part that is simply dead.
std::string figure_of(const record::Finding& finding) {
  const auto has = [&](const char* name) { return finding.figures.contains(name); };
  const auto at = [&](const char* name) { return finding.figures.at(name); };
  if (has("of_typical_ratio"))
    return fmt::format("{}{} of usual", has("bytes_per_s") ? base::format_rate(at("bytes_per_s")) + ", " : "",
                       base::format_percent(at("of_typical_ratio")));
  if (has("typical_latency_seconds"))
    return fmt::format("{} us, usual {} us", base::format_number(at("latency_seconds") * 1e6),
                       base::format_number(at("typical_latency_seconds") * 1e6));
  if (has("loss_fraction")) return base::format_percent(at("loss_fraction")) + " below baseline";
  if (has("down_nodes")) return "port down or missing";
  if (finding.kind == "unreachable") return "no data passes";
  std::vector<std::string> figures;
  for (const auto& [name, value] : finding.figures) {
    if (!name.ends_with("_nodes") && figures.size() < 2)
      figures.push_back(fmt::format("{} {}", name, base::format_number(value)));
  }
  return base::join(figures, ", ");
}

std::string reason_of(const record::Finding& finding) {
  std::vector<std::string> words{finding.kind, finding.device,
                                 finding.pci_address == finding.device ? "" : finding.pci_address,
                                 finding.direction == "both" ? "" : finding.direction, figure_of(finding)};
  std::erase(words, "");
  return base::join(words, " ");
}

}  // namespace

std::vector<ActionRow> actions_for(const std::vector<record::Finding>& findings,
                                   const std::string& results_file) {
  constexpr std::size_t kMostParts = 3;
  std::map<std::string, std::vector<std::string>> reasons;  // by host
  for (const record::Finding& finding : findings) {
    // Neither end of a bad path is known to be at fault, so neither is drained.
    if (finding.severity != record::Severity::fail || is_pair(finding)) continue;
    for (const std::string& host : finding.hosts) reasons[host].push_back(reason_of(finding));
  }
  std::map<std::string, std::vector<std::string>> hosts;  // by reason
  for (auto& [host, own] : reasons) {
    if (const std::size_t count = own.size(); count > kMostParts) {
      own.resize(kMostParts);
      own.push_back(fmt::format("{} more", count - kMostParts));
    }
    if (!results_file.empty()) own.push_back("see " + results_file);
    hosts[base::join(own, "; ")].push_back(host);
  }
  std::vector<ActionRow> actions;
  actions.reserve(hosts.size());
  for (const auto& [reason, list] : hosts)
    actions.push_back(
        {.command = fmt::format("scontrol update NodeName={} State=DRAIN Reason={}",
                                for_shell(base::host_list(list)), for_shell("stallmap: " + reason))});
  return actions;
}

}  // namespace stallmap::validate
