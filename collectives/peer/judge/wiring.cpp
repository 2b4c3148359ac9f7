#include <fmt/format.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/peer/judge/evidence.hpp"

namespace stallmap::peer {
namespace {

namespace word = peer_word;
using record::Finding;
using record::Part;
using record::Scope;
using record::Severity;

/// Joins findings that differ only in their host, since a fleet's nodes are mostly alike.
class Notes {
 public:
  /// `finding` has clauses for its text and its claim, and gets its hosts, device, scope and ranks here. `gpus`
  /// are the culprits: none, one, or a pair.
  void add(const std::string& host, const Finding& finding, const std::vector<PeerGpuRow>& gpus = {}) {
    Note& note = notes_[{finding.kind, finding.severity, finding.text}];
    note.finding = finding;
    note.hosts.insert(host);
    std::vector<std::string> uuids;
    for (const PeerGpuRow& gpu : gpus) {
      uuids.push_back(gpu.uuid);
      note.ranks.insert(static_cast<int>(gpu.rank));
    }
    note.devices.insert(uuids);
  }

  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> findings;
    for (const auto& [key, note] : notes_) {
      Finding& finding = findings.emplace_back(note.finding);
      finding.hosts.assign(note.hosts.begin(), note.hosts.end());
      finding.ranks.assign(note.ranks.begin(), note.ranks.end());
      finding.text = fmt::format("On {}, {}.", base::host_list(finding.hosts), finding.text);
      if (!finding.claim.empty())
        finding.claim = fmt::format("On {}, {}.", base::host_list(finding.hosts), finding.claim);
      const auto uuids = note.devices.size() == 1 ? *note.devices.begin() : std::vector<std::string>{};
      finding.device = base::join(uuids, ",");
      finding.scope = uuids.empty() ? Scope::host : (uuids.size() == 1 ? Scope::device : Scope::pair);
    }
    return findings;
  }

 private:
  struct Note {
    Finding finding;
    std::set<std::string> hosts;
    std::set<std::vector<std::string>> devices;
    std::set<int> ranks;
  };
  std::map<std::tuple<std::string, Severity, std::string>, Note> notes_;
};

/// The pairs of one node that CUDA will not join.
class MissingPairs {
 public:
  explicit MissingPairs(const PeerEvidence& evidence) : evidence_(&evidence) {}

  void add(const PeerPathRow& path) {
    const bool missing = path.obstacle == word::kNoPeerAccess;
    lacks_[path.gpu] += missing ? 1 : 0;
    any_direct_ = any_direct_ || path.obstacle.empty();
    if (!missing) return;
    (path.link.starts_with(word::kNvlink) ? wired_ : others_).insert(std::minmax(path.gpu, path.peer));
    // A board with direct NVLinks leaves some pairs out, and chipsets pass no peer traffic between sockets.
    const bool meshed = evidence_->gpu(path.gpu).nvlinks_up > 0 && evidence_->gpu(path.peer).nvlinks_up > 0;
    expected_ = expected_ && (meshed || path.link.starts_with(word::kAcrossSockets));
  }

  void report(const std::string& host, Notes& notes) const {
    const auto note = [&](const Pairs& pairs, Severity severity, const std::string& advice) {
      notes.add(host,
                {.kind = word::kNoPeerAccess,
                 .severity = severity,
                 .text = describe(pairs) + advice,
                 .part = Part::gpu_link,
                 .figures = {{"pairs", static_cast<double>(pairs.size())}},
                 .claim = describe(pairs)},
                culprits(pairs));
    };
    if (!wired_.empty())
      note(wired_, Severity::fail, " although NVLink joins them; check the driver and Fabric Manager");
    if (others_.empty()) return;
    const bool regular = any_direct_ && std::all_of(lacks_.begin(), lacks_.end(), [&](const auto& entry) {
                           return entry.second == lacks_.begin()->second;
                         });
    const bool design = expected_ || regular;
    note(others_, design ? Severity::info : Severity::warn,
         std::string(", so their copies go through host memory; ") +
             (design ? "that looks like the node's design"
                     : "if the GPU model has it, check the driver, the IOMMU and PCI ACS"));
  }

 private:
  using Pairs = std::set<std::pair<std::int64_t, std::int64_t>>;

  /// The GPU that is in all of several pairs, or -1.
  static std::int64_t common_gpu(const Pairs& pairs) {
    for (const std::int64_t gpu : {pairs.begin()->first, pairs.begin()->second}) {
      const auto has_it = [&](const auto& pair) { return pair.first == gpu || pair.second == gpu; };
      if (pairs.size() > 1 && std::all_of(pairs.begin(), pairs.end(), has_it)) return gpu;
    }
    return -1;
  }

  [[nodiscard]] std::vector<PeerGpuRow> culprits(const Pairs& pairs) const {
    if (pairs.size() == 1) return {evidence_->gpu(pairs.begin()->first), evidence_->gpu(pairs.begin()->second)};
    if (const std::int64_t gpu = common_gpu(pairs); gpu >= 0) return {evidence_->gpu(gpu)};
    return {};
  }

  [[nodiscard]] std::string describe(const Pairs& pairs) const {
    if (const std::int64_t gpu = common_gpu(pairs); gpu >= 0) {
      return fmt::format("the GPU at {} has no peer access with {} others", evidence_->gpu(gpu).pci_address,
                         pairs.size());
    }
    const std::string first = fmt::format("{} and {}", evidence_->gpu(pairs.begin()->first).pci_address,
                                          evidence_->gpu(pairs.begin()->second).pci_address);
    if (pairs.size() == 1) return fmt::format("the GPUs at {} have no peer access", first);
    return fmt::format("{} pairs of GPUs, such as {}, have no peer access", pairs.size(), first);
  }

  const PeerEvidence* evidence_;
  std::map<std::int64_t, int> lacks_;
  Pairs wired_;
  Pairs others_;
  bool any_direct_ = false;
  bool expected_ = true;
};

void add_paths(const PeerEvidence& evidence, Notes& notes) {
  std::map<std::string, MissingPairs> nodes;
  for (const PeerPathRow& path : evidence.paths) {
    const std::string& host = evidence.gpu(path.gpu).host;
    if (path.link != word::kMultiNode) nodes.try_emplace(host, evidence).first->second.add(path);
    if (path.obstacle.empty() && path.link == word::kUnknown) {
      notes.add(host, {.kind = "link_unknown",
                       .severity = Severity::info,
                       .text = "neither CUDA nor NVML tells how the GPUs are linked, so only a slow GPU or a "
                               "lone slow pair can "
                               "show, as a warning; let every rank see all of its node's GPUs",
                       .part = Part::settings});
    }
    if (path.obstacle.empty() || path.obstacle == word::kNoPeerAccess) continue;
    notes.add(host, {.kind = "pairs_not_tested",
                     .severity = path.obstacle == word::kMig ? Severity::info : Severity::warn,
                     .text = "pairs of GPUs were not tested: " + path.detail,
                     .part = Part::settings,
                     .claim = "some pairs of GPUs could not be tested"});
  }
  for (const auto& [host, missing] : nodes) missing.report(host, notes);
}

bool on_switch(const PeerGpuRow& gpu) {
  return gpu.nvlink_ends.find("switch") != std::string::npos;
}

void add_gpus(const PeerEvidence& evidence, Notes& notes) {
  struct Best {
    std::int64_t nvlinks = 0;
    std::int64_t lanes = 0;
  };
  // A board with switches and one without may carry the same model.
  std::map<std::pair<std::string, bool>, Best> best;
  std::set<std::pair<std::string, std::string>> switched;
  for (const PeerGpuRow& gpu : evidence.gpus) {
    if (on_switch(gpu)) switched.emplace(gpu.host, gpu.name);
  }
  const auto kind_of = [&](const PeerGpuRow& gpu) {
    return std::pair{gpu.name, switched.contains({gpu.host, gpu.name})};
  };
  for (const PeerGpuRow& gpu : evidence.gpus) {
    Best& most = best[kind_of(gpu)];
    most = {std::max(most.nvlinks, gpu.nvlinks_up), std::max(most.lanes, gpu.max_pcie_width)};
  }
  for (const PeerGpuRow& gpu : evidence.gpus) {
    const auto add = [&](const char* kind, Severity severity, const std::string& text, const std::string& unit,
                         std::int64_t own, std::int64_t best_of_model) {
      notes.add(
          gpu.host,
          {.kind = kind,
           .severity = severity,
           .text = fmt::format("the GPU at {} {}", gpu.pci_address, text),
           .part = Part::gpu_link,
           .figures = {{unit, static_cast<double>(own)}, {"best_" + unit, static_cast<double>(best_of_model)}}},
          {gpu});
    };
    const Best& most = best[kind_of(gpu)];
    const bool has_switch = kind_of(gpu).second;
    // A card may have been left without bridges on purpose, and MIG turns NVLink off.
    if (gpu.mig != 1 && gpu.nvlinks_up >= (has_switch ? 0 : 1) && gpu.nvlinks_up < most.nvlinks) {
      add("nvlink_down", has_switch ? Severity::fail : Severity::warn,
          fmt::format("has {} up, and others of its model have {}", base::counted(gpu.nvlinks_up, "NVLink"),
                      most.nvlinks),
          "nvlinks", gpu.nvlinks_up, most.nvlinks);
    }
    if (gpu.max_pcie_width > 0 && gpu.max_pcie_width < most.lanes) {
      add("narrow_slot", Severity::info,
          fmt::format("is in a slot with {}, and is not compared with those that have {}",
                      base::counted(gpu.max_pcie_width, "lane"), most.lanes),
          "lanes", gpu.max_pcie_width, most.lanes);
    }
    if (!evidence.memory_is_near(gpu) && gpu.numa_node >= 0 && gpu.memory_numa_node >= 0) {
      notes.add(gpu.host, {.kind = "far_memory",
                           .severity = Severity::warn,
                           .text = "host buffers could not be put on their GPU's NUMA node, which slows "
                                   "copies; ask Slurm for whole nodes (--exclusive), and leave out --mem-bind",
                           .part = Part::settings,
                           .claim = "host buffers are far from their GPUs, which slows copies"});
    }
  }
}

}  // namespace

std::vector<Finding> wiring_findings(const PeerEvidence& evidence) {
  Notes notes;
  add_paths(evidence, notes);
  add_gpus(evidence, notes);
  return notes.findings();
}

}  // namespace stallmap::peer
