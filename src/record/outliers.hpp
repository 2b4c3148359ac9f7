#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/inventory_rows.hpp"

// The one rule for "slower than its like parts". Parts of one class are alike, and are set against its typical
// value. A judge chooses the classes and draws the line.
namespace stallmap::record {

enum class Measure {
  rate,  ///< more is better
  cost,  ///< less is better
};

/// The median. Of two middle values the better one sets it, so that a slow part cannot hide in an average, and
/// slow parts set the standard only once they are the majority. NaNs are left out; NaN if nothing is left.
double typical_of(Measure measure, std::vector<double> values);

/// How one part stands in its class.
struct Standing {
  double value = NAN;
  double typical = NAN;  ///< its own value, if it is alone
  /// Its speed over the typical one, for a cost too: 0.5 is half as fast. NaN if it was not judged.
  double ratio = NAN;

  /// A part is not judged if it was not measured, or is alone in its class.
  [[nodiscard]] bool judged() const { return !std::isnan(ratio); }
  [[nodiscard]] bool below(double line) const { return ratio < line; }
};

/// For a typical value from elsewhere, such as that of the parts which this one has no share in.
Standing standing_against(Measure measure, double value, double typical);

/// `Id` names a part: a host, a rank, a place in a list.
template <class Id>
class LikeParts {
 public:
  struct Reading {
    Id id;
    double value = NAN;    ///< NaN if it was not measured
    std::string like{};    ///< its class, such as its model
    bool trusted = false;  ///< known to be sound, such as a node that nobody has touched
  };

  /// A part with several readings has the worst of them, in the class of the first. In a class with at least
  /// `least_trusted` trusted parts, those alone set the typical value.
  LikeParts(Measure measure, const std::vector<Reading>& readings, std::size_t least_trusted = 1) {
    std::map<Id, Reading> parts;
    for (const Reading& reading : readings) {
      double& worst = parts.try_emplace(reading.id, reading).first->second.value;
      worst = measure == Measure::rate ? std::fmin(worst, reading.value) : std::fmax(worst, reading.value);
    }
    struct Class {
      std::vector<double> all;
      std::vector<double> trusted;
    };
    std::map<std::string, Class> classes;
    for (const auto& [id, part] : parts) {
      if (std::isnan(part.value)) continue;
      classes[part.like].all.push_back(part.value);
      if (part.trusted) classes[part.like].trusted.push_back(part.value);
    }
    for (const auto& [like, own] : classes) {
      const bool enough = !own.trusted.empty() && own.trusted.size() >= least_trusted;
      typical_[like] = typical_of(measure, enough ? own.trusted : own.all);
    }
    for (const auto& [id, part] : parts) {
      Standing& standing = standings_[id] = standing_against(measure, part.value, typical(part.like));
      if (classes[part.like].all.size() < 2) standing.ratio = NAN;
    }
  }

  [[nodiscard]] const std::map<Id, Standing>& all() const { return standings_; }

  /// A part with no reading was not measured.
  [[nodiscard]] Standing of(const Id& id) const {
    const auto found = standings_.find(id);
    return found == standings_.end() ? Standing{} : found->second;
  }

  /// NaN if nothing of the class was measured.
  [[nodiscard]] double typical(const std::string& like = "") const {
    const auto found = typical_.find(like);
    return found == typical_.end() ? NAN : found->second;
  }

  /// The parts whose ratio is under `line`, in the order of their ids.
  [[nodiscard]] std::vector<Id> below(double line) const {
    std::vector<Id> slow;
    for (const auto& [id, standing] : standings_) {
      if (standing.below(line)) slow.push_back(id);
    }
    return slow;
  }

  /// The first with the least ratio; none if no part was judged.
  [[nodiscard]] std::optional<Id> slowest() const {
    std::optional<Id> found;
    double least = INFINITY;
    for (const auto& [id, standing] : standings_) {
      if (!standing.below(least)) continue;
      found = id;
      least = standing.ratio;
    }
    return found;
  }

 private:
  std::map<Id, Standing> standings_;
  std::map<std::string, double> typical_;
};

/// The job's hosts as one class. A host's value is that of its slowest rank, since a synchronous job waits for
/// that one.
LikeParts<std::string> like_hosts(Measure measure, const std::vector<RankRow>& ranks,
                                  const std::vector<double>& by_rank);

/// The ranks that make `slow_hosts` slow: those that are themselves under `line` of the typical host.
std::vector<int> slow_ranks(Measure measure, const std::vector<RankRow>& ranks,
                            const std::vector<double>& by_rank, const std::vector<std::string>& slow_hosts,
                            double line);

}  // namespace stallmap::record
