#pragma once

#include <map>
#include <set>

#include "collectives/peer/rows.hpp"
#include "record/diagnosis.hpp"
#include "record/gpu_health.hpp"
#include "record/outliers.hpp"

namespace stallmap::peer {

struct CopyFigure : CopyRateRow {
  /// The rate of its fastest sample. A disturbance slows some samples, and a fault slows all.
  double best = NAN;
  /// The rate of its class, once it has been judged.
  double reference = NAN;

  void set_against(double typical) {
    reference = typical;
    of_class = record::standing_against(record::Measure::rate, bytes_per_s, typical).ratio;
  }
  /// Whether even its fastest sample is under `line` of the reference.
  [[nodiscard]] bool below(double line) const {
    return record::standing_against(record::Measure::rate, best, reference).below(line);
  }
  /// For a finding about it.
  [[nodiscard]] std::map<std::string, double> numbers() const {
    return {{"bytes_per_s", bytes_per_s}, {"typical_bytes_per_s", reference}, {"of_typical_ratio", of_class}};
  }

  /// The ends of the data's way, of which one is -1 for the host.
  [[nodiscard]] std::int64_t from() const { return operation == peer_word::kRead ? peer : gpu; }
  [[nodiscard]] std::int64_t to() const { return operation == peer_word::kRead ? gpu : peer; }
};

using Figures = std::vector<CopyFigure*>;
/// The figures of one test. A class is a kind of link between given GPU models.
using FigureClasses = std::map<std::string, Figures>;

/// A record of `peer`, unpacked.
class PeerEvidence {
 public:
  explicit PeerEvidence(const record::RunRecord& record);

  [[nodiscard]] const PeerGpuRow& gpu(std::int64_t number) const {
    return gpus.at(static_cast<std::size_t>(number));
  }
  /// Whether an earlier row is the same GPU, under another rank. It must not be compared with itself.
  [[nodiscard]] bool is_repeat(std::int64_t number) const { return repeats_.contains(number); }
  /// Whether its host buffers could have been on no better NUMA node.
  [[nodiscard]] bool memory_is_near(const PeerGpuRow& gpu) const;
  /// What the GPU's telemetry says of a slow figure, as a sentence.
  [[nodiscard]] std::string telemetry(const PeerGpuRow& gpu, const CopyFigure& figure) const;
  [[nodiscard]] bool simulated() const { return record::text_of(record_->settings, "device") == "simulated"; }

  std::vector<PeerGpuRow> gpus;
  std::vector<PeerPathRow> paths;
  /// Of a figure that was taken twice, the better.
  std::vector<CopyFigure> figures;
  /// The sums of copies that ran at once: for each node in at_once, and for each GPU at the centre of a fan.
  std::vector<CopyFigure> totals;

 private:
  void add_figures(const record::ProbeRecord& probe);
  void add_totals();
  [[nodiscard]] std::string host_link(const PeerGpuRow& gpu) const;

  const record::RunRecord* record_;
  std::vector<record::RankRow> ranks_;
  mutable std::map<std::string, record::GpuEvidence> telemetry_;  ///< by probe
  std::map<std::pair<std::int64_t, std::int64_t>, std::size_t> path_index_;
  std::set<std::string> hosts_with_one_numa_node_;
  std::set<std::int64_t> repeats_;
};

// The first two also set each judged figure's share of its class's rate.

/// Slow GPUs, nodes and pairs, from the copies between GPUs.
std::vector<record::Finding> slow_pair_findings(PeerEvidence& evidence);
/// Slow ways to host memory.
std::vector<record::Finding> slow_host_findings(PeerEvidence& evidence);
/// What shows without any timing: missing paths, NVLinks that are down, memory far from its GPU.
std::vector<record::Finding> wiring_findings(const PeerEvidence& evidence);

}  // namespace stallmap::peer
