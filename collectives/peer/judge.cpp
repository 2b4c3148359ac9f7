#include "collectives/peer/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "collectives/peer/judge/evidence.hpp"
#include "collectives/peer/judge/thresholds.hpp"
#include "record/gpu_health.hpp"
#include "record/lead.hpp"

namespace stallmap::peer {
namespace {

using record::Finding;
using record::Severity;

std::vector<PeerTestRow> test_rows(const record::RunRecord& record) {
  std::vector<PeerTestRow> rows;
  for (const char* test : peer_probe::kTests) {
    const record::ProbeRecord* probe = record.find_probe(test);
    if (probe == nullptr) continue;
    rows.push_back({.test = test, .status = probe->status, .reason = probe->reason});
    const double done = record::number_of(probe->parameters, "rounds");
    const double planned = record::number_of(probe->parameters, "rounds_planned");
    if (done < planned)
      rows.back().reason = fmt::format("--time ran out after {} of {}", done, base::counted(planned, "round"));
    if (done == 0) rows.back().status = record::probe_status::kNotTested;
  }
  return rows;
}

void add_unfinished(const std::vector<PeerTestRow>& tests, std::vector<Finding>& findings) {
  std::vector<std::string> names;
  for (const PeerTestRow& test : tests) {
    if (test.status != record::probe_status::kSkipped && !test.reason.empty()) names.push_back(test.test);
  }
  if (names.empty()) return;
  findings.push_back(
      {.kind = "incomplete",
       .severity = Severity::warn,
       .text = fmt::format("--time ran out before these tests were complete: {}.", base::join(names, ", ")),
       .part = record::Part::measurement,
       .scope = record::Scope::job});
  findings.back().explain("Give a longer --time, or choose fewer tests with stallmap peer --tests.");
}

/// Claims no more than was compared.
std::string all_clear(const PeerEvidence& evidence) {
  std::set<std::int64_t> gpus;
  std::set<std::pair<std::int64_t, std::int64_t>> pairs;
  for (const CopyFigure& figure : evidence.figures) {
    if (std::isnan(figure.of_class)) continue;
    if (figure.peer < 0) gpus.insert(figure.gpu);
    if (figure.peer >= 0) pairs.insert(std::minmax(figure.gpu, figure.peer));
  }
  std::vector<std::string> compared;
  if (pairs.size() > 1) compared.push_back(base::counted(pairs.size(), "pair") + " of GPUs");
  if (!gpus.empty()) compared.push_back(base::counted(gpus.size(), "link") + " to the host");
  if (compared.empty())
    return "All copies arrived intact. No link had another of its kind to be compared with, so none was judged "
           "for speed.";
  return fmt::format("All copies arrived intact. Of {}, none is slower than others of its kind.",
                     base::join(compared, " and "));
}

std::string headline(const record::RunRecord& record, const PeerEvidence& evidence,
                     std::vector<Finding> findings) {
  if (record.status != record::run_status::kComplete) return "The tests did not finish, so no link has passed.";
  for (Finding& finding : record::gpu_health_findings(record)) {
    if (finding.severity == Severity::fail) findings.push_back(std::move(finding));
  }
  std::erase_if(findings, [](const Finding& finding) { return finding.severity == Severity::info; });
  if (findings.empty()) return all_clear(evidence);
  const auto worst = std::max_element(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return a.severity < b.severity;
  });
  return record::claim_of(*worst) +
         (findings.size() > 1
              ? fmt::format(" See {} below.", base::counted(findings.size() - 1, "more finding"))
              : "");
}

record::Table table_of(const std::vector<CopyFigure>& figures) {
  return record::to_table(std::vector<CopyRateRow>(figures.begin(), figures.end()));
}

record::Diagnosis diagnose(const record::RunRecord& record, bool beside_ports) {
  record::Diagnosis diagnosis;
  PeerEvidence evidence(record);
  if (evidence.gpus.empty()) return diagnosis;
  std::vector<Finding>& findings = diagnosis.findings;
  const auto add = [&](std::vector<Finding> more, const char* slow_kind) {
    for (Finding& finding : more) {
      if (beside_ports && finding.kind == "slow_link") finding.kind = slow_kind;
      findings.push_back(std::move(finding));
    }
  };
  const bool nvlink =
      std::ranges::any_of(evidence.gpus, [](const PeerGpuRow& gpu) { return gpu.nvlinks_up > 0; });
  add(slow_pair_findings(evidence), nvlink ? "slow_nvlink" : "slow_pcie");
  add(slow_host_findings(evidence), "slow_pcie");
  add(wiring_findings(evidence), "");
  const std::vector<PeerTestRow> tests = test_rows(record);
  if (record.status == record::run_status::kComplete && !beside_ports) add_unfinished(tests, findings);
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.severity > b.severity; });

  diagnosis.headline = headline(record, evidence, findings);
  diagnosis.tables = {{"tests", record::to_table(tests)},
                      {"gpus", record::to_table(evidence.gpus)},
                      {"paths", record::to_table(evidence.paths)},
                      {"copies", table_of(evidence.figures)},
                      {"totals", table_of(evidence.totals)}};
  diagnosis.tables["totals"].description =
      "Sums of copies that ran at once, for a node or for the centre of a fan";
  diagnosis.thresholds = peer_threshold::all();
  return diagnosis;
}

}  // namespace

record::Diagnosis diagnose_peer(const record::RunRecord& record) {
  return diagnose(record, false);
}

record::Diagnosis diagnose_inside_nodes(const record::RunRecord& record) {
  return diagnose(record, true);
}

std::string why_unfinished(const record::RunRecord& record) {
  for (const PeerTestRow& test : test_rows(record)) {
    const bool judges =
        test.test == peer_probe::kHost || test.test == peer_probe::kPairs || test.test == peer_probe::kFabric;
    if (judges && test.status != record::probe_status::kSkipped && !test.reason.empty())
      return test.status == record::probe_status::kFailed ? "the job ended first" : test.reason;
  }
  return "";
}

}  // namespace stallmap::peer
