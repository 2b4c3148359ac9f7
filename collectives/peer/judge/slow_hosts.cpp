#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/peer/judge/evidence.hpp"
#include "collectives/peer/judge/thresholds.hpp"

namespace stallmap::peer {
namespace {

namespace word = peer_word;
using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;

/// Sound GPUs differ by half in the other host tests, which depend on the CPU and on the order of requests.
bool is_plain(const CopyFigure& figure) {
  return figure.measure == word::kBandwidth && figure.engine == word::kCopyEngine &&
         figure.memory == word::kPinned && figure.load != word::kBothWays;
}

/// For figures that each depend on one GPU or node alone. Also sets them against their classes.
std::vector<CopyFigure> find_slow_figures(const FigureClasses& classes, double line) {
  Figures figures;
  std::vector<record::LikeParts<std::size_t>::Reading> readings;
  for (const auto& [like, own] : classes) {
    for (CopyFigure* figure : own) {
      readings.push_back({.id = figures.size(), .value = figure->bytes_per_s, .like = like});
      figures.push_back(figure);
    }
  }
  const record::LikeParts<std::size_t> parts(record::Measure::rate, readings);
  std::vector<CopyFigure> slow;
  for (const auto& [place, standing] : parts.all()) {
    if (!standing.judged()) continue;
    figures[place]->set_against(standing.typical);
    if (figures[place]->below(line)) slow.push_back(*figures[place]);
  }
  return slow;
}

/// After line coding; NaN if unknown.
double pcie_rate(const PeerGpuRow& gpu) {
  constexpr std::array kPerLane{0.25e9, 0.5e9, 0.985e9, 1.969e9, 3.938e9, 7.563e9};
  const std::int64_t generation = gpu.max_pcie_generation;
  if (generation < 1 || generation > std::ssize(kPerLane) || gpu.max_pcie_width < 1) return NAN;
  return kPerLane.at(static_cast<std::size_t>(generation - 1)) * static_cast<double>(gpu.max_pcie_width);
}

/// `slow` has a figure for one direction or for both.
Finding of_gpu(const PeerEvidence& evidence, const std::vector<CopyFigure>& slow) {
  const CopyFigure& example = slow.front();
  const PeerGpuRow& gpu = evidence.gpu(example.gpu);
  const bool both = slow.size() > 1;
  const bool to_gpu = example.operation == word::kRead;
  const bool near = evidence.memory_is_near(gpu);
  return record::explained(
      {.kind = "slow_link",
       .severity = near ? Severity::fail : Severity::warn,
       .text = fmt::format("Copies {} {} are slow: {}, where similar links reach {}.",
                           both ? "between the host and" : (to_gpu ? "from the host to" : "to the host from"),
                           gpu_label(gpu), base::format_rate(example.bytes_per_s),
                           base::format_rate(example.reference)),
       .hosts = {gpu.host},
       .device = gpu.uuid,
       .direction = both ? "both" : (to_gpu ? "receive" : "send"),
       .part = Part::gpu_link,
       .scope = Scope::device,
       .ranks = {static_cast<int>(gpu.rank)},
       .figures = example.numbers()},
      fmt::format("The link is {}{}. {}", example.link,
                  near ? "" : "; the place of its buffers could explain it", evidence.telemetry(gpu, example)));
}

/// Catches what no comparison can: a lone GPU, or a fleet that is slow throughout.
void add_under_pcie(const PeerEvidence& evidence, const Figures& sound, std::vector<Finding>& findings) {
  std::map<std::int64_t, const CopyFigure*> slow;
  for (const CopyFigure* figure : sound) {
    if (figure->bytes >= peer_threshold::kLeastBytesForPcie &&
        figure->best < peer_threshold::kLeastOfPcie * pcie_rate(evidence.gpu(figure->gpu)))
      slow.emplace(figure->gpu, figure);
  }
  if (slow.empty() || evidence.simulated()) return;
  std::set<std::string> names;
  std::set<int> ranks;
  for (const auto& [number, figure] : slow) {
    names.insert(figure->host);
    ranks.insert(static_cast<int>(evidence.gpu(number).rank));
  }
  const std::vector hosts(names.begin(), names.end());
  const CopyFigure& example = *slow.begin()->second;
  const PeerGpuRow& gpu = evidence.gpu(example.gpu);
  findings.push_back(
      {.kind = "under_pcie_rate",
       .severity = Severity::warn,
       .text = fmt::format(
           "Pinned copies fill under {} of the PCIe link of {} on {}: {} gets {} of {}. Check the link's "
           "state, the IOMMU, and other load on the node. {}",
           base::format_percent(peer_threshold::kLeastOfPcie), base::counted(slow.size(), "GPU"),
           base::host_list(hosts), gpu_label(gpu), base::format_rate(example.bytes_per_s),
           base::format_rate(pcie_rate(gpu)), evidence.telemetry(gpu, example)),
       .hosts = hosts,
       .device = slow.size() == 1 ? gpu.uuid : "",
       .part = Part::gpu_link,
       .scope = slow.size() == 1 ? Scope::device : Scope::host,
       .ranks = std::vector(ranks.begin(), ranks.end()),
       .figures = {{"gpus", static_cast<double>(slow.size())},
                   {"bytes_per_s", example.bytes_per_s},
                   {"line_bytes_per_s", pcie_rate(gpu)}}});
}

/// Nodes are alike if the job has the same GPUs in the same slots on them.
void add_slow_nodes(PeerEvidence& evidence, std::vector<Finding>& findings) {
  std::map<std::string, std::string> layouts;
  for (const PeerGpuRow& gpu : evidence.gpus) layouts[gpu.host] += gpu.name + "@" + gpu.pci_address;
  FigureClasses classes;
  for (CopyFigure& total : evidence.totals) {
    if (total.test == peer_probe::kAtOnce && is_plain(total))
      classes[total.operation + total.link + layouts[total.host]].push_back(&total);
  }
  std::set<std::string> named;
  for (const Finding& finding : findings) named.insert(finding.hosts.begin(), finding.hosts.end());
  for (const CopyFigure& total : find_slow_figures(classes, peer_threshold::kSlowNodeTotal)) {
    if (!named.insert(total.host).second) continue;
    findings.push_back(
        {.kind = "slow_link",
         .severity = Severity::warn,
         .text =
             fmt::format("The GPUs on {} together copy {} to or from the host, against {} on nodes like "
                         "it. Check its memory modules and PCIe switches; another job's load could also "
                         "explain it.",
                         total.host, base::format_rate(total.bytes_per_s), base::format_rate(total.reference)),
         .hosts = {total.host},
         .part = Part::gpu_link,
         .scope = Scope::host,
         .figures = total.numbers()});
  }
}

}  // namespace

std::vector<Finding> slow_host_findings(PeerEvidence& evidence) {
  FigureClasses classes;
  Figures judged;
  for (CopyFigure& figure : evidence.figures) {
    if (figure.test != peer_probe::kHost || !is_plain(figure) || evidence.is_repeat(figure.gpu)) continue;
    classes[figure.operation + figure.link + evidence.gpu(figure.gpu).name].push_back(&figure);
    judged.push_back(&figure);
  }
  std::map<std::int64_t, std::vector<CopyFigure>> slow;
  for (const CopyFigure& figure : find_slow_figures(classes, peer_threshold::kSlowHostCopy))
    slow[figure.gpu].push_back(figure);

  std::vector<Finding> findings;
  findings.reserve(slow.size());
  for (const auto& entry : slow) findings.push_back(of_gpu(evidence, entry.second));
  std::erase_if(judged, [&](const CopyFigure* figure) { return slow.contains(figure->gpu); });
  add_under_pcie(evidence, judged, findings);
  add_slow_nodes(evidence, findings);
  return findings;
}

}  // namespace stallmap::peer
