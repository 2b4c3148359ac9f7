#include "hang/judge/waits.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/host_list.hpp"
#include "hang/judge/thresholds.hpp"

namespace stallmap::hang {
namespace {

/// One call, with where each of its parties is.
struct Gathering {
  std::map<int, const OpenCallRow*> present;
  std::vector<int> absent;
  std::vector<int> silent;
  std::size_t finished = 0;
  bool overtaken = false;  ///< a party has finished a later one too
  bool listed = true;

  [[nodiscard]] const OpenCallRow& call() const { return *present.begin()->second; }
  [[nodiscard]] std::vector<int> ranks() const {
    std::vector<int> all;
    all.reserve(present.size());
    for (const auto& entry : present) all.push_back(entry.first);
    return all;
  }
};

bool is_message(const OpenCallRow& call) {
  return call.operation == "send" || call.operation == "recv";
}

std::string counter_of(const OpenCallRow& call) {
  if (!is_message(call)) return call.group;
  return call.operation == "send" ? channel_name(call.group, call.rank, call.peer)
                                  : channel_name(call.group, call.peer, call.rank);
}

/// What all parties to a collective must agree on.
std::pair<std::string, std::int64_t> form_of(const OpenCallRow& call) {
  if (is_message(call)) return {"", -1};
  const bool same_size = call.operation == "all_reduce" || call.operation == "reduce" ||
                         call.operation == "broadcast" || call.operation == "reduce_scatter";
  return {call.operation, same_size ? call.elements : -1};
}

class WaitTracer {
 public:
  explicit WaitTracer(const Scene& scene) {
    for (const StillRow& row : scene.ranks) ranks_[static_cast<int>(row.rank)] = &row;
    for (const ProgressRow& row : scene.progress) progress_[{row.group, static_cast<int>(row.rank)}] = &row;
    for (const MembersRow& row : scene.groups) groups_.try_emplace(row.group, &row);
    gather(scene.calls, 0);
    // A time-out retires the call that it ends.
    if (gatherings_.empty() && !is_live()) gather(scene.calls, 1);
  }

  std::vector<Origin> trace() {
    add_those_waited_for();
    add_mismatches();
    add_those_left_behind();
    if (origins_.empty()) add_silent();
    if (origins_.empty()) add_full_gatherings();
    if (origins_.empty()) add_circle();
    if (origins_.empty() && is_live()) add_those_behind();
    if (origins_.empty() && is_live()) add_idle();
    if (origins_.empty() && !gatherings_.empty()) add_unnamed(Cause::unknown, gatherings_.begin()->second);
    std::ranges::stable_sort(origins_, {}, &Origin::cause);
    return std::move(origins_);
  }

 private:
  [[nodiscard]] bool is_live() const {
    return std::ranges::any_of(ranks_, [](const auto& entry) { return entry.second->still_seconds >= 0; });
  }

  [[nodiscard]] bool is_silent(int rank) const {
    return !ranks_.contains(rank) || ranks_.at(rank)->state == state::kSilent;
  }

  /// Whether what it has called says nothing of what holds it.
  [[nodiscard]] bool is_out(int rank) const {
    if (is_silent(rank)) return true;
    const StillRow& row = *ranks_.at(rank);
    return row.state != state::kRunning || row.holds_interpreter == 1 ||
           (row.in_storage == 1 && row.doing != "collective" && !row.doing.empty());
  }

  [[nodiscard]] bool is_first(const Gathering& gathering, int rank) const {
    return heads_.at(rank) == &gathering;
  }

  void gather(const std::vector<OpenCallRow>& calls, std::int64_t retired) {
    for (const OpenCallRow& call : calls) {
      if (call.retired != retired || is_out(static_cast<int>(call.rank))) continue;
      Gathering& gathering = gatherings_[{counter_of(call), call.sequence}];
      gathering.present.try_emplace(static_cast<int>(call.rank), &call);
      heads_.try_emplace(static_cast<int>(call.rank), &gathering);
    }
    for (auto& [key, gathering] : gatherings_) place_parties(key.first, gathering);
    if (retired == 0) return;
    const auto is_over = [](const Gathering& gathering) {
      return is_message(gathering.call()) ||
             (gathering.absent.empty() && gathering.silent.empty() && forms_in(gathering).size() == 1);
    };
    std::erase_if(heads_, [&](const auto& entry) { return is_over(*entry.second); });
    std::erase_if(gatherings_, [&](const auto& entry) { return is_over(entry.second); });
  }

  void place_parties(const std::string& counter, Gathering& gathering) {
    const OpenCallRow& call = gathering.call();
    const auto group = groups_.find(call.group);
    gathering.listed = is_message(call) ? call.peer >= 0 : group != groups_.end() && group->second->listed == 1;
    std::vector<int> peer;
    if (call.peer >= 0) peer = {static_cast<int>(call.peer)};
    if (group != groups_.end() && !members_.contains(call.group))
      members_[call.group] = base::expand_ranks(group->second->ranks);
    for (const int party : is_message(call) ? peer : members_[call.group]) {
      if (gathering.present.contains(party)) continue;
      const auto own = progress_.find({counter, party});
      const bool known = own != progress_.end() && call.sequence > 0 && !is_out(party);
      if (is_silent(party)) {
        gathering.silent.push_back(party);
      } else if (!known || own->second->entered < call.sequence) {
        gathering.absent.push_back(party);
      } else if (own->second->finished >= call.sequence) {
        ++gathering.finished;
        gathering.overtaken = gathering.overtaken || own->second->finished > call.sequence;
      }
    }
  }

  [[nodiscard]] Cause cause_at(int rank) const {
    if (is_silent(rank) || ranks_.at(rank)->state == state::kEnded) return Cause::dead;
    return ranks_.at(rank)->in_storage == 1 ? Cause::storage : Cause::stuck;
  }

  Origin& add(Cause cause, int rank, const Gathering* gathering) {
    auto origin = std::ranges::find(origins_, cause, &Origin::cause);
    if (origin == origins_.end()) {
      origin = origins_.insert(origin, {.cause = cause});
      if (gathering != nullptr) {
        origin->call = gathering->call();
        origin->waiting = gathering->ranks();
      }
    }
    if (blamed_.insert(rank).second) origin->ranks.push_back(rank);
    return *origin;
  }

  void add_unnamed(Cause cause, const Gathering& gathering) {
    origins_.push_back(
        {.cause = cause, .named = false, .call = gathering.call(), .waiting = gathering.ranks()});
  }

  /// First those in which a rank stands, and then those that are only queued; the fullest first.
  [[nodiscard]] std::vector<const Gathering*> in_order() const {
    std::vector<const Gathering*> all;
    all.reserve(gatherings_.size());
    for (const auto& entry : gatherings_) all.push_back(&entry.second);
    std::ranges::stable_sort(all, std::greater(),
                             [](const Gathering* gathering) { return gathering->present.size(); });
    std::stable_partition(all.begin(), all.end(), [&](const Gathering* gathering) {
      return std::ranges::any_of(gathering->present,
                                 [&](const auto& own) { return is_first(*gathering, own.first); });
    });
    return all;
  }

  void add_those_waited_for() {
    for (const Gathering* gathering : in_order()) {
      for (const int rank : gathering->absent) {
        if (!heads_.contains(rank) && !blamed_.contains(rank)) add(cause_at(rank), rank, gathering);
      }
    }
    // A rank that is in a call and cannot say which most likely waits too.
    const auto may_wait = [&](int rank) {
      return ranks_.at(rank)->state == state::kRunning && ranks_.at(rank)->doing == "collective";
    };
    if (!std::ranges::all_of(blamed_, may_wait)) {
      for (Origin& origin : origins_) std::erase_if(origin.ranks, may_wait);
    }
    // One that has lost a peer may end by that.
    const auto dead = std::ranges::find(origins_, Cause::dead, &Origin::cause);
    if (dead != origins_.end()) dead->named = are_few(dead->ranks);
  }

  /// The ranks of each form, the most first.
  static std::vector<std::vector<int>> forms_in(const Gathering& gathering) {
    std::map<std::pair<std::string, std::int64_t>, std::vector<int>> by_form;
    const bool sized =
        std::ranges::all_of(gathering.present, [](const auto& own) { return own.second->elements >= 0; });
    for (const auto& [rank, call] : gathering.present)
      by_form[{form_of(*call).first, sized ? form_of(*call).second : -1}].push_back(rank);
    std::vector<std::vector<int>> forms;
    forms.reserve(by_form.size());
    for (const auto& entry : by_form) forms.push_back(entry.second);
    std::ranges::stable_sort(forms, std::greater(), &std::vector<int>::size);
    return forms;
  }

  void add_mismatches() {
    for (const Gathering* gathering : in_order()) {
      const std::vector<std::vector<int>> forms = forms_in(*gathering);
      if (forms.size() < 2) continue;
      Origin origin{.cause = Cause::mismatch,
                    .named = forms[0].size() > forms[1].size(),
                    .call = *gathering->present.at(forms[0].front()),
                    .own_call = *gathering->present.at(forms[1].front()),
                    .waiting = forms[0]};
      for (std::size_t form = 1; form < forms.size(); ++form)
        origin.ranks.insert(origin.ranks.end(), forms[form].begin(), forms[form].end());
      origins_.push_back(std::move(origin));
      return;
    }
  }

  /// Their GPUs have not got through a collective that the others have, or have not begun one that they have.
  void add_those_left_behind() {
    for (const Gathering* gathering : in_order()) {
      if (!gathering->absent.empty() || gathering->call().backend == "gloo" || is_message(gathering->call()))
        continue;
      const bool passed = gathering->overtaken || (gathering->finished > 0 && gathering->present.size() == 1);
      const bool begun =
          std::ranges::any_of(gathering->present, [](const auto& own) { return own.second->started == 1; });
      for (const auto& [rank, call] : gathering->present) {
        if (is_first(*gathering, rank) && (passed || (begun && call->started == 0)))
          add(Cause::gpu, rank, gathering);
      }
    }
  }

  [[nodiscard]] bool are_few(const std::vector<int>& ranks) const {
    std::set<std::string> hosts;
    for (const int rank : ranks) hosts.insert(ranks_.contains(rank) ? ranks_.at(rank)->host : "");
    return ranks.size() == 1 || (hosts.size() == 1 && !hosts.begin()->empty()) ||
           static_cast<double>(ranks.size()) <= hang_threshold::kFewRanks * static_cast<double>(ranks_.size());
  }

  /// Where another origin explains the waits, a silent rank may be a victim like the rest.
  void add_silent() {
    for (const Gathering* gathering : in_order()) {
      for (const int rank : gathering->silent) add(Cause::dead, rank, gathering);
    }
    if (!origins_.empty()) origins_.front().named = are_few(origins_.front().ranks);
  }

  void add_full_gatherings() {
    for (const Gathering* gathering : in_order()) {
      const auto stands_here = [&](const auto& own) { return is_first(*gathering, own.first); };
      if (gathering->absent.empty() && std::ranges::all_of(gathering->present, stands_here))
        return add_unnamed(gathering->listed ? Cause::network : Cause::unknown, *gathering);
    }
  }

  /// The call in which a party stands that has not come to this one.
  [[nodiscard]] const Gathering* next_after(const Gathering& gathering) const {
    for (const std::vector<int>& parties : {gathering.absent, gathering.ranks()}) {
      for (const int rank : parties) {
        if (heads_.contains(rank) && !is_first(gathering, rank)) return heads_.at(rank);
      }
    }
    return nullptr;
  }

  /// Ranks that wait for each other in different calls. The smaller side has strayed.
  void add_circle() {
    std::map<const Gathering*, std::size_t> places;
    std::vector<const Gathering*> path;
    const Gathering* at = heads_.empty() ? nullptr : heads_.begin()->second;
    for (; at != nullptr && places.try_emplace(at, path.size()).second; at = next_after(*at))
      path.push_back(at);
    if (at == nullptr) return;
    std::vector<std::vector<int>> sides;
    for (std::size_t place = places.at(at); place < path.size(); ++place) {
      sides.push_back(path[place]->ranks());
      std::erase_if(sides.back(), [&](int rank) { return !is_first(*path[place], rank); });
    }
    std::ranges::stable_sort(sides, {}, &std::vector<int>::size);
    const auto call_of = [&](const std::vector<int>& side) { return *heads_.at(side[0])->present.at(side[0]); };
    origins_.push_back({.cause = Cause::mismatch,
                        .ranks = sides.front(),
                        .named = sides.at(0).size() < sides.at(1).size(),
                        .call = call_of(sides.back()),
                        .own_call = call_of(sides.front()),
                        .waiting = sides.back()});
  }

  /// Without the flight recorder, a GPU's open calls are not known, but how many each rank has made is.
  void add_those_behind() {
    std::map<std::string, std::pair<std::int64_t, std::int64_t>> ranges;
    for (const auto& [key, row] : progress_) {
      auto& [least, most] = ranges.try_emplace(key.first, row->entered, row->entered).first->second;
      least = std::min(least, row->entered);
      most = std::max(most, row->entered);
    }
    std::set<int> ahead;
    for (const auto& [key, row] : progress_) {
      if (groups_.contains(key.first) && row->entered > ranges[key.first].first) ahead.insert(key.second);
    }
    for (const auto& [key, row] : progress_) {
      if (groups_.contains(key.first) && row->entered < ranges[key.first].second && !ahead.contains(key.second))
        add(cause_at(key.second), key.second, nullptr);
    }
    // One that cannot tell its count is behind for that reason, if others can.
    for (const auto& [rank, row] : ranks_) {
      if (!progress_.empty() && is_out(rank) && cause_at(rank) != Cause::dead)
        add(cause_at(rank), rank, nullptr);
    }
  }

  /// Nobody is seen to wait for anybody.
  void add_idle() {
    std::size_t idle = 0;
    for (const auto& [rank, row] : ranks_) {
      if (heads_.contains(rank) || cause_at(rank) == Cause::dead) continue;
      add(cause_at(rank), rank, nullptr);
      ++idle;
    }
    for (Origin& origin : origins_)
      origin.named = idle == 1 || (origin.cause == Cause::storage && origin.ranks.size() < idle);
  }

  std::map<int, const StillRow*> ranks_;
  std::map<std::pair<std::string, int>, const ProgressRow*> progress_;
  std::map<std::string, const MembersRow*> groups_;
  std::map<std::string, std::vector<int>> members_;
  std::map<std::pair<std::string, std::int64_t>, Gathering> gatherings_;
  std::map<int, const Gathering*> heads_;  ///< each rank's first open call
  std::vector<Origin> origins_;
  std::set<int> blamed_;
};

}  // namespace

std::vector<Origin> origins_of(const Scene& scene) {
  std::vector<Origin> origins = WaitTracer(scene).trace();
  std::erase_if(origins, [](const Origin& origin) { return origin.named && origin.ranks.empty(); });
  for (Origin& origin : origins) std::ranges::sort(origin.ranks);
  // These rest on every call being as open as it seems.
  const auto doubtful = std::ranges::find(scene.calls, -1, &OpenCallRow::started);
  const auto rests_on_calls = [](const Origin& origin) { return origin.cause >= Cause::gpu; };
  if (doubtful != scene.calls.end() && std::erase_if(origins, rests_on_calls) > 0 && origins.empty())
    origins.push_back({.named = false, .call = *doubtful});
  return origins;
}

}  // namespace stallmap::hang
