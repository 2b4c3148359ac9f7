#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "collectives/peer/judge/culprits.hpp"
#include "collectives/peer/judge/evidence.hpp"
#include "collectives/peer/judge/thresholds.hpp"

namespace stallmap::peer {
namespace {

namespace word = peer_word;
using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;

/// A GPU's NVLinks and its PCIe link fail apart, so "all its pairs" is asked of each.
std::string family_of(const std::string& link) {
  if (link.starts_with(word::kNvlink)) return "NVLink";
  return link.starts_with(word::kPcie) ? word::kPcie : link;
}

/// Past a switch, PCIe rates differ by design in ways that the kernel may not show, above all in a virtual
/// machine.
bool class_is_certain(const std::string& link) {
  return link.starts_with(word::kNvlink) || link.starts_with(word::kPcieSwitch);
}

/// What all tests together have against one GPU or pair.
struct Case {
  std::set<CopyTest> tests;
  /// For a GPU, whether it sent; for a pair, whether the first GPU did.
  std::set<bool> directions;
  /// From the first of the tests, which begin with the plainest.
  CopyFigure example;

  void add(const CopyFigure& figure, bool sends) {
    if (tests.empty()) example = figure;
    tests.insert(figure);
    // Both ways at once, one slow direction can hold up the other's acknowledgements.
    if (figure.load == word::kAlone || example.load != word::kAlone) directions.insert(sends);
  }
};

class Judge {
 public:
  explicit Judge(PeerEvidence& evidence) : evidence_(&evidence) {
    std::map<std::tuple<std::string, std::string, CopyTest, std::string>, FigureClasses> groups;
    for (CopyFigure& figure : evidence.figures) {
      if (!is_judged(figure)) continue;
      const auto models = std::minmax(evidence.gpu(figure.gpu).name, evidence.gpu(figure.peer).name);
      groups[{figure.load, figure.test, figure, family_of(figure.link)}]
            [figure.link + "|" + models.first + "|" + models.second]
                .push_back(&figure);
      tests_[figure.test].insert(figure);
    }
    for (const auto& [key, classes] : groups) {
      const bool alone = std::get<0>(key) == word::kAlone;
      const SlowLinks slow =
          find_slow_links(classes, alone ? peer_threshold::kSlowPair : peer_threshold::kSlowPairBothWays);
      for (const SlowEnd& end : slow.gpus) gpus_[end.gpu].add(end.example, end.sends);
      for (const CopyFigure& pair : slow.pairs)
        pairs_[std::minmax(pair.gpu, pair.peer)].add(pair, pair.from() < pair.to());
    }
  }

  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> findings;
    std::set<std::string> whole_nodes;
    for (const auto& [number, slow] : gpus_) {
      const PeerGpuRow& gpu = evidence_->gpu(number);
      if (!whole_node_is_slow(gpu.host)) {
        findings.push_back(of_gpu(gpu, slow));
      } else if (whole_nodes.insert(gpu.host).second) {
        findings.push_back({.kind = "slow_link",
                            .severity = severity(slow),
                            .text = fmt::format("Every GPU on {} is slow with all its {} peers: {}.", gpu.host,
                                                family_of(slow.example.link), figures(slow)),
                            .hosts = {gpu.host},
                            .part = Part::gpu_link,
                            .scope = Scope::host,
                            .figures = numbers(slow)});
      }
    }
    for (const auto& [pair, slow] : pairs_) {
      if (!explained(pair.first, slow) && !explained(pair.second, slow) && !may_be_design(slow))
        findings.push_back(of_pair(slow));
    }
    return findings;
  }

 private:
  [[nodiscard]] bool is_judged(const CopyFigure& figure) const {
    return (figure.test == peer_probe::kPairs || figure.test == peer_probe::kFabric) &&
           figure.measure == word::kBandwidth && figure.path != word::kStaged &&
           !evidence_->is_repeat(figure.gpu) && !evidence_->is_repeat(figure.peer);
  }

  [[nodiscard]] bool whole_node_is_slow(const std::string& host) const {
    int count = 0;
    for (const PeerGpuRow& gpu : evidence_->gpus) {
      if (gpu.host != host) continue;
      if (!gpus_.contains(gpu.gpu)) return false;
      ++count;
    }
    return count > 1;
  }

  [[nodiscard]] bool explained(std::int64_t gpu, const Case& pair) const {
    const auto slow = gpus_.find(gpu);
    return slow != gpus_.end() && severity(slow->second) >= severity(pair) &&
           family_of(slow->second.example.link) == family_of(pair.example.link);
  }

  /// With no word on the links, several slow pairs on a node may be a second kind of link.
  [[nodiscard]] bool may_be_design(const Case& pair) const {
    return pair.example.link == word::kUnknown &&
           std::count_if(pairs_.begin(), pairs_.end(),
                         [&](const auto& other) { return other.second.example.host == pair.example.host; }) > 1;
  }

  [[nodiscard]] Severity severity(const Case& slow) const {
    const auto needed = std::min(peer_threshold::kTestsToFail, std::ssize(tests_.at(slow.example.test)));
    return class_is_certain(slow.example.link) && std::ssize(slow.tests) >= needed ? Severity::fail
                                                                                   : Severity::warn;
  }

  [[nodiscard]] std::size_t tests_run(const Case& slow) const {
    return std::max(tests_.at(slow.example.test).size(), slow.tests.size());
  }

  [[nodiscard]] std::map<std::string, double> numbers(const Case& slow) const {
    std::map<std::string, double> all = slow.example.numbers();
    all["slow_tests"] = static_cast<double>(slow.tests.size());
    all["tests"] = static_cast<double>(tests_run(slow));
    return all;
  }

  [[nodiscard]] std::string figures(const Case& slow) const {
    const CopyFigure& example = slow.example;
    return fmt::format("{}, where similar links ({}) reach {}; slow in {} of {}{}",
                       base::format_rate(example.bytes_per_s), example.link,
                       base::format_rate(example.reference), slow.tests.size(),
                       base::counted(tests_run(slow), "test"),
                       class_is_certain(example.link) ? "" : "; the node's layout could explain it");
  }

  [[nodiscard]] Finding of_gpu(const PeerGpuRow& gpu, const Case& slow) const {
    const bool both = slow.directions.size() == 2;
    const bool sends = slow.directions.contains(true);
    return {.kind = "slow_gpu",
            .severity = severity(slow),
            .text = fmt::format("The GPU at {} on {} is slow {} all its {} peers: {}. {}", gpu.pci_address,
                                gpu.host, both ? "with" : (sends ? "in sending to" : "in receiving from"),
                                slow.example.link == word::kUnknown ? "direct" : family_of(slow.example.link),
                                figures(slow), evidence_->telemetry(gpu, slow.example)),
            .hosts = {gpu.host},
            .device = gpu.uuid,
            .direction = both ? "both" : (sends ? "send" : "receive"),
            .part = Part::gpu_link,
            .scope = Scope::device,
            .ranks = {static_cast<int>(gpu.rank)},
            .figures = numbers(slow),
            .claim = fmt::format("The GPU at {} on {} copies to or from other GPUs at {}, where {} is usual.",
                                 gpu.pci_address, gpu.host, base::format_rate(slow.example.bytes_per_s),
                                 base::format_rate(slow.example.reference))};
  }

  [[nodiscard]] Finding of_pair(const Case& slow) const {
    const bool both = slow.directions.size() == 2;
    const CopyFigure& example = slow.example;
    const PeerGpuRow& from = evidence_->gpu(both ? std::min(example.gpu, example.peer) : example.from());
    const PeerGpuRow& to = evidence_->gpu(both ? std::max(example.gpu, example.peer) : example.to());
    std::vector hosts{from.host};
    if (to.host != from.host) hosts.push_back(to.host);
    const std::string first = evidence_->telemetry(from, example);
    const std::string second = evidence_->telemetry(to, example);
    const std::set ranks{static_cast<int>(from.rank), static_cast<int>(to.rank)};
    return {.kind = "slow_path",
            .severity = severity(slow),
            .text = fmt::format("Copies {} {} {} {} are slow: {}. {}", both ? "between" : "from",
                                gpu_label(from), both ? "and" : "to", gpu_label(to), figures(slow),
                                first == second
                                    ? "For each: " + first
                                    : fmt::format("For the first: {} For the second: {}", first, second)),
            .hosts = hosts,
            .device = from.uuid + "," + to.uuid,
            .direction = both ? "both" : "send",
            .part = Part::gpu_link,
            .scope = Scope::pair,
            .ranks = std::vector(ranks.begin(), ranks.end()),
            .figures = numbers(slow),
            .claim = fmt::format("Copies between {} and {} reach {}, where {} is usual.", gpu_label(from),
                                 gpu_label(to), base::format_rate(example.bytes_per_s),
                                 base::format_rate(example.reference))};
  }

  const PeerEvidence* evidence_;
  std::map<std::string, std::set<CopyTest>> tests_;
  std::map<std::int64_t, Case> gpus_;
  std::map<std::pair<std::int64_t, std::int64_t>, Case> pairs_;
};

}  // namespace

std::vector<Finding> slow_pair_findings(PeerEvidence& evidence) {
  return Judge(evidence).findings();
}

}  // namespace stallmap::peer
