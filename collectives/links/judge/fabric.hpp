#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "collectives/links/judge/thresholds.hpp"

namespace stallmap::links {

/// All but the host is empty where it is not known.
struct FabricNode {
  std::string host;
  std::string nic{};
  std::string model{};
  std::string leaf{};
  bool changed = false;
};

inline constexpr std::size_t kSends = 0;
inline constexpr std::size_t kReceives = 1;

/// The rate from one node to another, which are given by their places.
struct Timing {
  /// Against the other timings. A brief one says nothing of a link, and enough longer ones overrule the rest.
  enum class Length { brief, usual, longer };

  std::size_t source = 0;
  std::size_t target = 0;
  double bytes_per_s = 0;
  int transfers = 1;  ///< that it sums up
  /// Of the fastest of them, if each was timed exactly; else 0.
  double peak_bytes_per_s = 0;
  bool alone = false;  ///< nothing else was running
  Length length = Length::usual;
};

/// All that was measured on one rail. A test asks it what to time next, and locate_faults() what to conclude.
/// Noise mostly slows a flow, so each part is judged by its best.
class Fabric {
 public:
  /// One direction of one host's link.
  struct Side {
    double best = 0;  ///< what it has reached twice, since a late start can flatter one flow
    double peak = 0;
    std::array<double, 2> top{};
    std::array<double, 2> top_longer{};
    int flows = 0;
    int alone = 0;   ///< retests with a partner that was no slower
    int longer = 0;  ///< those of them that were longer
    int tries = 0;   ///< longer flows with any partner
    int stalls = 0;  ///< flows far below `best`
    std::vector<std::size_t> partners;
    std::set<std::size_t> tried_partners;
  };
  struct Pair {
    double best = 0;
    double peak = 0;
    int flows = 0;
    int alone = 0;
    bool partners = false;  ///< a flow was more than brief
  };
  /// The flows from one leaf to another in one round.
  struct Crossing {
    std::vector<std::size_t> nodes;  ///< each flow's source and target
    double bytes_per_s = 0;
    bool alone = false;
  };
  struct Uplink {
    double best = 0;
    double demand = 0;  ///< the most that was offered
    std::size_t flows = 0;
    int alone = 0;
    std::set<std::size_t> partners;
    [[nodiscard]] bool narrow() const { return best < link_threshold::kNarrowUplink * demand; }
  };
  /// Flows within a node's leaf while that leaf's uplink was full. They are slow if the node is elsewhere.
  struct Membership {
    /// By its role, then by the load's direction; of its own rate.
    std::array<std::array<double, 2>, 2> best{};
    int trials = 0;  ///< as the source
    std::set<std::size_t> partners;
    [[nodiscard]] bool cleared() const;
  };

  /// Half round trips to and from one host.
  struct Delay {
    double least = INFINITY;
    int alone = 0;
    std::set<std::size_t> partners;
  };

  Fabric(std::vector<FabricNode> all, const Rules& lines);

  void add(const Timing& timing);
  void add(Crossing crossing) { crossings_.push_back(std::move(crossing)); }
  /// A longer flow between sound links, with nothing else running.
  void add_control(const Timing& timing);
  /// A flow within a leaf whose uplink was full, `inwards` or outwards.
  void add_under_load(const Timing& timing, bool inwards);
  /// The least of some half round trips. `alone` counts them, if nothing else was running.
  void add_latency(std::size_t one, std::size_t other, double seconds, int alone);
  /// Works out the typical rates and the uplinks again, which add() leaves to this.
  void settle();

  [[nodiscard]] std::size_t place_of(const std::string& host) const { return places_.at(host); }
  [[nodiscard]] Pair pair(std::size_t source, std::size_t target) const;
  /// By the source's place times the number of nodes, plus the target's.
  [[nodiscard]] const std::unordered_map<std::size_t, Pair>& pairs() const { return pairs_; }
  /// The name that most nodes have for their port.
  [[nodiscard]] std::string usual_nic() const;
  /// Of the nodes like this one.
  [[nodiscard]] double typical(std::size_t node) const { return typical_.at(models_[node]); }
  /// What the controls among them have reached twice; 0 until then.
  [[nodiscard]] double control(std::size_t node) const { return controls_.at(models_[node])[1]; }
  /// The typical rate, or the controls' if that is a little less and the side is judged by longer flows too.
  [[nodiscard]] double standard(std::size_t node, std::size_t way) const;
  [[nodiscard]] double ratio(std::size_t node, std::size_t way) const {
    return sides[node].at(way).best / standard(node, way);
  }
  [[nodiscard]] double typical_latency(std::size_t node) const { return typical_latency_.at(models_[node]); }
  [[nodiscard]] bool lags(std::size_t node) const;
  /// The least loss of a link that is told.
  [[nodiscard]] double tolerance() const { return std::min(rules.warn_loss, rules.fail_loss); }
  [[nodiscard]] bool suspect(std::size_t node, std::size_t way) const {
    return !(ratio(node, way) >= 1 - tolerance() * link_threshold::kSuspectOfLoss);
  }
  /// Whether the side had its rate where nothing else could have held it back.
  [[nodiscard]] bool at_own_limit(std::size_t node, std::size_t way) const;
  [[nodiscard]] bool alike(std::size_t node, std::size_t other) const {
    return models_[node] == models_[other];
  }
  [[nodiscard]] bool miscabled(std::size_t node) const;
  /// How many flows must cross the leaf's uplink for one more to get clearly less than its link could carry.
  [[nodiscard]] std::size_t loaders_needed(std::size_t leaf) const;
  /// What one flow should reach, given the links and uplinks on its way.
  [[nodiscard]] double expected(std::size_t source, std::size_t target) const;
  /// The uplink's best over what like uplinks reach, or over its demand if that is less. A smaller or slower
  /// leaf may have uplinks in proportion.
  [[nodiscard]] double uplink_ratio(std::size_t leaf, std::size_t way) const;

  /// Whether the uplink fell short only where it met narrower ones, so that its rate says nothing of itself.
  [[nodiscard]] bool uplink_held_back(std::size_t leaf, std::size_t way) const;

  Rules rules;
  std::string memory;    ///< where the data lay, if the findings are to say it
  bool directed = true;  ///< false if each rate was taken for both directions
  bool by_verbs = false;
  std::vector<FabricNode> nodes;
  std::vector<std::size_t> leaf_of;
  /// The nodes of each. Those of unknown leaves are taken as one.
  std::vector<std::vector<std::size_t>> leaves;
  std::vector<std::array<Side, 2>> sides;
  std::vector<std::array<Uplink, 2>> uplinks;
  std::vector<Membership> memberships;
  std::vector<Delay> delays;

 private:
  void settle_typical();
  [[nodiscard]] double share_of_links(std::size_t leaf, std::size_t way) const;

  std::unordered_map<std::string, std::size_t> places_;
  std::vector<std::size_t> models_;
  std::vector<double> typical_;  ///< by model
  std::vector<double> typical_latency_;
  std::vector<std::array<double, 2>> controls_;  ///< by model, the best two
  std::unordered_map<std::size_t, Pair> pairs_;
  std::vector<Crossing> crossings_;
  double usual_uplink_ = 0;
  double usual_uplink_share_ = 0;  ///< of what a leaf's links can carry
};

}  // namespace stallmap::links
