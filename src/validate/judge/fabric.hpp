#pragma once

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <unordered_map>

#include "collectives/links/links.hpp"
#include "compare/compare.hpp"
#include "record/diagnosis.hpp"
#include "validate/rows.hpp"

namespace stallmap::validate {

struct FabricNode {
  std::string host;
  std::string nic{};
  std::string model{};
  std::string leaf{};  ///< empty if unknown
  bool changed = false;
};

/// The nodes of the record that have those ports, with their leaves and models.
std::vector<FabricNode> fabric_nodes(const record::RunRecord& record,
                                     const std::vector<links::RailPortRow>& ports);

inline constexpr std::size_t kSends = 0;
inline constexpr std::size_t kReceives = 1;
/// How often a part must be slow with nothing else running before it fails.
inline constexpr int kRetests = 4;

/// All that the flows on one rail have shown. The rail test asks it what to test next, and the diagnosis what
/// to conclude. Noise mostly slows a flow, so each part is judged by its best.
class Fabric {
 public:
  /// One direction of one host's link.
  struct Side {
    /// What it has reached twice, since a late start can flatter one flow. Retests are longer, and overrule the
    /// rest.
    double best = 0;
    std::array<double, 2> top{};
    std::array<double, 2> top_alone{};
    int flows = 0;
    int alone = 0;   ///< retests with a partner that was no slower
    int tries = 0;   ///< with any
    int stalls = 0;  ///< flows far below `best`
    std::set<std::size_t> partners;
    std::set<std::size_t> alone_partners;
  };
  struct Pair {
    double best = 0;
    int flows = 0;
    int alone = 0;
  };
  /// The flows from one leaf to another in one round.
  struct Crossing {
    std::array<std::size_t, 2> leaves{};
    std::vector<std::size_t> nodes;
    double bytes_per_s = 0;
    bool alone = false;
  };
  struct Uplink {
    double best = 0;
    double demand = 0;  ///< the most that was offered
    std::size_t flows = 0;
    int alone = 0;
    std::set<std::size_t> partners;
    [[nodiscard]] bool narrow() const { return best < 0.8 * demand; }
  };
  /// Flows within a node's leaf while that leaf's uplink was full. They are slow if the node is elsewhere.
  struct Membership {
    std::array<std::array<double, 2>, 2>
        best{};      ///< by its role, then by the load's direction; of its own rate
    int trials = 0;  ///< as the source
    std::set<std::size_t> partners;
    [[nodiscard]] bool cleared() const {
      return std::ranges::any_of(best, [](const auto& role) {
        return std::min(role[0], role[1]) >= 0.8 * std::clamp(std::max(role[0], role[1]), 1.0, 1.2);
      });
    }
  };

  Fabric(std::vector<FabricNode> all, const compare::Losses& thresholds);

  /// The flows of one round.
  void add(std::span<const FlowRow> round);
  /// Works out the typical rates and the uplinks again, which add() leaves to this.
  void settle();

  [[nodiscard]] std::size_t place_of(const std::string& host) const { return places_.at(host); }
  [[nodiscard]] Pair pair(std::size_t source, std::size_t target) const;
  [[nodiscard]] const std::unordered_map<std::size_t, Pair>& pairs() const { return pairs_; }
  /// Of the nodes like this one.
  [[nodiscard]] double typical(std::size_t node) const { return typical_.at(models_[node]); }
  [[nodiscard]] double ratio(std::size_t node, std::size_t way) const {
    return sides[node].at(way).best / typical(node);
  }
  [[nodiscard]] bool suspect(std::size_t node, std::size_t way) const {
    return !(ratio(node, way) >= 1 - std::min(losses.warn, losses.fail) * 0.8);
  }
  [[nodiscard]] bool alike(std::size_t node, std::size_t other) const {
    return models_[node] == models_[other];
  }
  [[nodiscard]] bool miscabled(std::size_t node) const;
  /// How many flows must cross the leaf's uplink for one more to get clearly less than its link could carry.
  [[nodiscard]] std::size_t loaders_needed(std::size_t leaf) const;
  /// What one flow should reach, given the links and uplinks on its way.
  [[nodiscard]] double expected(std::size_t source, std::size_t target) const;
  /// The uplink's best over what its like peers reach, or over its demand if that is less. A smaller or slower
  /// leaf may have uplinks in proportion.
  [[nodiscard]] double uplink_ratio(std::size_t leaf, std::size_t way) const;

  compare::Losses losses;
  std::vector<FabricNode> nodes;
  std::vector<std::size_t> leaf_of;
  std::vector<std::vector<std::size_t>>
      leaves;  ///< the nodes of each; those of unknown leaves are taken as one
  std::vector<std::array<Side, 2>> sides;
  std::vector<std::array<Uplink, 2>> uplinks;
  std::vector<Membership> memberships;

 private:
  void add_single(const FlowRow& flow);
  void add_crossings(std::span<const FlowRow> round);
  void settle_typical();
  [[nodiscard]] double share_of_links(std::size_t leaf, std::size_t way) const;

  std::unordered_map<std::string, std::size_t> places_;
  std::vector<std::size_t> models_;
  std::vector<double> typical_;  ///< by model
  std::unordered_map<std::size_t, Pair> pairs_;
  std::vector<Crossing> crossings_;
  double usual_uplink_ = 0;
  double usual_uplink_share_ = 0;  ///< of what a leaf's links can carry
};

/// The fewest faults that explain a rail's flows: hosts' links, then cables on the wrong leaf, then uplinks,
/// and last the single paths that none of those explains.
std::vector<record::Finding> fabric_findings(const Fabric& fabric);

/// Why a host's link cannot be judged; empty if it can.
std::string why_link_is_untested(const Fabric& fabric, std::size_t node);

}  // namespace stallmap::validate
