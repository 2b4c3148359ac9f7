#include "compare/comparable.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <set>

#include "attribution/judge/thresholds.hpp"
#include "base/text.hpp"
#include "import/import.hpp"
#include "record/inventory_rows.hpp"
#include "record/lead.hpp"
#include "record/record.hpp"
#include "site/site.hpp"

namespace stallmap::compare {
namespace {

/// Warnings of what no compared rate shows, since each is a host's best.
constexpr std::array kBeyondRates{"uneven_fabric",  "slow_path",   "no_rate",
                                  "repeated_pairs", "unlike_runs", "broken_rows"};

void add_troubles(const record::RunRecord& record, const record::Diagnosis& diagnosis,
                  std::vector<record::FactRow>& facts) {
  for (const record::Finding& finding : diagnosis.findings) {
    if (finding.kind == "wrong_data" || finding.kind == "crashed" || finding.kind == "unfinished")
      facts.push_back({.host = "", .name = "failure", .value = finding.text});
    const bool hidden = std::ranges::count(kBeyondRates, finding.kind) > 0;
    const auto ratio = finding.figures.find("of_typical_ratio");
    const bool grave = ratio != finding.figures.end() && ratio->second < 0.5;
    if (hidden && finding.severity == record::Severity::warn)
      facts.push_back(
          {.host = "", .name = (grave ? "grave warning " : "warning ") + finding.kind, .value = finding.text});
  }
  if (const auto fault =
          std::ranges::find(diagnosis.findings, record::Severity::fail, &record::Finding::severity);
      fault != diagnosis.findings.end())
    facts.push_back({.host = "", .name = "fault", .value = fault->text});
  // A watched job's file is meant to be read while it runs.
  if (record.status == record::run_status::kRunning && record.command != "watch")
    facts.push_back({.host = "", .name = "failure", .value = "it was killed, or is still running."});
  if (!record.error.empty()) facts.push_back({.host = "", .name = "failure", .value = record.error});
}

void add_verdict(const record::Diagnosis& diagnosis, std::vector<record::FactRow>& facts) {
  if (!diagnosis.verdict || !diagnosis.verdict->limit.limiter || !diagnosis.time_share) return;
  const record::Verdict& verdict = *diagnosis.verdict;
  const auto add = [&](const char* name, const std::string& value) {
    facts.push_back({.host = "", .name = name, .value = value});
  };
  add(kVerdictText, verdict.text);
  if (verdict.limit.limiter == record::Resource::gpu && !verdict.limit.names_any()) return;
  std::vector<std::string> stalls{name_of(verdict.limit)};
  for (const record::Limit& other : verdict.also) stalls.push_back(name_of(other));
  for (const record::Resource cause : record::kCauses) {
    if (diagnosis.time_share->stall[cause] > 1 - attribution::threshold::kHealthyBusy &&
        std::ranges::count(stalls, name_of(cause)) == 0)
      stalls.push_back(name_of(cause));
  }
  add(kVerdictStalls, base::join(stalls, ","));
  add(kVerdictAdvice, record::advice_on_verdict(diagnosis));
  if (!diagnosis.remedies.empty()) add(kVerdictCost, diagnosis.remedies.front().cost);
}

}  // namespace

std::string job_fact(const Comparable& comparable, const char* name) {
  const auto found = std::ranges::find_if(
      comparable.facts, [&](const record::FactRow& fact) { return fact.host.empty() && fact.name == name; });
  return found != comparable.facts.end() ? found->value : "";
}

std::array<std::string, 3> hardware_of(const Comparable& comparable) {
  std::set<std::string> models;
  std::size_t nodes = 0;
  for (const record::FactRow& fact : comparable.facts) {
    if (fact.name == "gpu_model") models.insert(fact.value.substr(fact.value.starts_with("NVIDIA ") ? 7 : 0));
    nodes += fact.name == "node" ? 1 : 0;
  }
  return {job_fact(comparable, "device"), base::join({models.begin(), models.end()}, " and "),
          nodes > 0 ? base::counted(nodes, "node") : ""};
}

Comparable comparable_of(const record::RunRecord& record, const record::Diagnosis& diagnosis,
                         const record::Figures& figures) {
  Comparable comparable{figures.metrics(), record::facts_of(record)};
  std::vector<record::FactRow>& facts = comparable.facts;
  for (const record::FactRow& fact :
       record::stored_rows<record::FactRow>(record, import::kImportedProbe, "facts"))
    facts.push_back(fact);
  for (const record::NodeRow& node : record::from_table<record::NodeRow>(record.nodes))
    facts.push_back({.host = node.host, .name = "node", .value = "present"});
  for (const record::RankRow& rank : record::from_table<record::RankRow>(record.ranks)) {
    if (!rank.gpu_uuid.empty())
      facts.insert(facts.end(),
                   {{.host = rank.host, .name = "gpu " + rank.gpu_pci_address, .value = rank.gpu_uuid},
                    {.host = rank.host, .name = "gpu_model", .value = rank.gpu_name}});
  }
  for (const record::PortRow& port : record::from_table<record::PortRow>(record.ports)) {
    if (!port.guid.empty())
      facts.push_back({.host = port.host, .name = "nic " + name_of(port), .value = port.guid});
    if (!port.pci_address.empty())
      facts.push_back({.host = port.host, .name = "slot " + name_of(port), .value = port.pci_address});
  }
  for (const auto& [host, leaf] : site::leaves_of(record))
    facts.push_back({.host = host, .name = "leaf", .value = leaf});
  for (const site::CableRow& cable :
       record::stored_rows<site::CableRow>(record, site::kCablingProbe, "cables")) {
    if (!cable.host.empty())
      facts.push_back({.host = cable.host,
                       .name = "cable " + cable.nic,
                       .value = fmt::format("{} {} port {}", cable.leaf_guid, cable.leaf, cable.leaf_port)});
  }
  for (const auto& [name, value] : record.environment) {
    const bool per_job = name.starts_with("SLURM_") || name.starts_with("OMPI_") || name.ends_with("_path") ||
                         name == "UCX_NET_DEVICES" || name == "mpi_library" || name == "NCCL_HOSTID";
    if (const auto* text = std::get_if<std::string>(&value); text != nullptr && !per_job)
      facts.push_back({.host = "", .name = name, .value = *text});
  }
  for (const auto& [name, value] : figures.settings)
    facts.push_back({.host = "", .name = name, .value = value});
  add_troubles(record, diagnosis, facts);
  add_verdict(diagnosis, facts);
  facts.push_back({.host = "", .name = "device", .value = record::text_of(record.settings, "device")});
  facts.push_back({.host = "", .name = "command", .value = record.command});
  const std::array hardware = hardware_of(comparable);
  for (record::MetricRow& row : comparable.metrics)
    row.hardware = base::join({hardware.begin(), hardware.end()}, "|");
  return comparable;
}

void Comparable::append(const Comparable& later) {
  const std::int64_t run = metrics.empty() ? 0 : metrics.back().run + 1;
  for (record::MetricRow row : later.metrics) metrics.push_back((row.run = run, std::move(row)));
  std::set<std::string> renewed{""};
  for (const record::FactRow& fact : later.facts) renewed.insert(fact.host);
  std::erase_if(
      facts, [&](const record::FactRow& fact) { return renewed.contains(fact.host) || fact.name == "node"; });
  facts.insert(facts.end(), later.facts.begin(), later.facts.end());
}

void Comparable::store(record::RunRecord& record, const char* probe) const {
  record::ProbeRecord& stored = record.probe(probe);
  stored.status = record::probe_status::kPassed;
  stored.tables = {{"metrics", record::to_table(metrics)}, {"facts", record::to_table(facts)}};
}

Comparable Comparable::stored(const record::RunRecord& record, const char* probe) {
  return {record::stored_rows<record::MetricRow>(record, probe, "metrics"),
          record::stored_rows<record::FactRow>(record, probe, "facts")};
}

}  // namespace stallmap::compare
