#include "attribution/schedule/linking.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "attribution/judge/thresholds.hpp"
#include "base/statistics.hpp"

namespace stallmap::attribution {
namespace {

/// One rank's part in a call.
struct Party {
  std::size_t place = 0;
  const ExchangeRow* row = nullptr;
  std::int32_t signal = 0;
};

struct LinkedCall {
  std::vector<Party> parties{};
  std::size_t expected = 0;
  std::int32_t signal = 0;
};

/// A point in a rank's step.
struct Point {
  double time = 0;
  double compute = 0;
  const LinkedCall* call = nullptr;
  const Party* party = nullptr;
  bool is_wait = false;
};

/// Whether no rank can leave it before all have come.
bool binds_all(const ExchangeRow& row) {
  return row.operation == "all_reduce" || row.operation == "all_gather" || row.operation == "reduce_scatter" ||
         row.operation == "all_to_all" || row.operation == "barrier";
}

class Linker {
 public:
  explicit Linker(const std::vector<RankStep>& ranks) : ranks_(&ranks), offsets_(ranks.size(), NAN) {}

  bool match(const Groups& groups) {
    // A collective's group, or a message's with its two ends; and its number among those.
    using Key = std::tuple<const void*, std::int64_t, std::int64_t>;
    std::map<const void*, std::size_t> sizes;
    for (std::size_t place = 0; place < ranks_->size(); ++place) {
      std::map<Key, std::size_t> counts;
      for (const ExchangeRow& row : (*ranks_)[place].exchanges) {
        const std::vector<int>* group = groups.find(row.group, row.rank);
        if (group == nullptr || (row.is_message() && row.peer < 0)) return false;
        const auto [size, is_new] = sizes.try_emplace(group);
        if (is_new)
          size->second =
              static_cast<std::size_t>(std::ranges::count_if(*group, [&](int rank) { return has(rank); }));
        const Key key = row.operation == "send"   ? Key{group, row.rank, row.peer}
                        : row.operation == "recv" ? Key{group, row.peer, row.rank}
                                                  : Key{group, -1, -1};
        LinkedCall& call = calls_[{key, counts[key]++}];
        if (call.parties.empty())
          call = {.expected = !row.is_message() ? size->second : has(row.peer) ? 2U : 1U, .signal = signals_++};
        call.parties.push_back({.place = place, .row = &row, .signal = signals_++});
      }
    }
    return std::ranges::all_of(
        calls_, [](const auto& entry) { return entry.second.parties.size() == entry.second.expected; });
  }

  /// Finds when each rank's step began, on one clock. Ranks leave a collective that they waited for at the
  /// same moment. Failing that, the quickest message each way is taken to have been as quick.
  void set_clocks() {
    std::vector<std::map<std::size_t, Gap>> gaps(ranks_->size());
    for (const auto& [key, call] : calls_) {
      const Party& first = call.parties.front();
      if (!binds_all(*first.row) && !first.row->is_message()) continue;
      for (const Party& other : std::span(call.parties).subspan(1)) {
        gaps[first.place][other.place].add(*first.row, *other.row);
        gaps[other.place][first.place].add(*other.row, *first.row);
      }
    }
    for (std::size_t root = 0; root < offsets_.size(); ++root) {
      for (std::deque<std::pair<std::size_t, double>> next{{root, 0}}; !next.empty();) {
        const auto [place, offset] = next.front();
        next.pop_front();
        if (!std::isnan(offsets_[place])) continue;
        offsets_[place] = offset;
        for (const auto& [other, gap] : gaps[place]) {
          if (const double seconds = gap.seconds(); std::isfinite(seconds))
            next.insert(gap.together.empty() ? next.end() : next.begin(), {other, offset + seconds});
        }
      }
    }
  }

  ScheduledStep step() {
    std::vector<std::vector<Point>> points(ranks_->size());
    for (const auto& [key, call] : calls_) {
      for (const Party& party : call.parties) {
        const ExchangeRow& row = *party.row;
        points[party.place].push_back({row.posted_at, row.posted_compute, &call, &party, false});
        if (row.is_awaited())
          points[party.place].push_back(
              {std::max(row.wait_until, row.posted_at), row.waited_compute, &call, &party, true});
      }
    }
    std::vector<std::vector<Act>> acts;
    for (std::size_t place = 0; place < points.size(); ++place)
      acts.push_back(acts_of(place, std::move(points[place])));
    return {.acts = in_order(std::move(acts)), .signals = static_cast<std::size_t>(signals_)};
  }

 private:
  /// By how much later another rank's step began.
  struct Gap {
    double least = -HUGE_VAL;
    double most = HUGE_VAL;
    std::vector<double> together;

    void add(const ExchangeRow& own, const ExchangeRow& other) {
      if (other.is_awaited() && other.operation != "send")
        least = std::max(least, own.posted_at - other.wait_until);
      if (own.is_awaited() && own.operation != "send") most = std::min(most, own.wait_until - other.posted_at);
      const auto blocked = [](const ExchangeRow& row) {
        return row.is_awaited() &&
               (row.wait_from <= row.posted_at || row.wait_until - row.wait_from > threshold::kClockSlack);
      };
      if (!own.is_message() && blocked(own) && blocked(other))
        together.push_back(own.wait_until - other.wait_until);
    }

    [[nodiscard]] double seconds() const {
      if (!together.empty()) return std::min(std::max(base::low_median(together), least), most);
      return std::isfinite(least + most) ? (least + most) / 2 : std::isfinite(least) ? least : most;
    }
  };

  [[nodiscard]] bool has(std::int64_t rank) const {
    return std::ranges::binary_search(*ranks_, rank, {}, &RankStep::rank);
  }

  [[nodiscard]] double posted(const Party& party) const { return offsets_[party.place] + party.row->posted_at; }

  /// The signal that a wait was for, and when it was given. It cannot have been for what came after its end.
  std::pair<std::int32_t, double> cause_of(const Point& wait) {
    const auto [known, is_new] = latest_.try_emplace(wait.call);
    if (is_new)
      known->second =
          posted(std::ranges::max(wait.call->parties, {}, [&](const Party& party) { return posted(party); }));
    const ExchangeRow& row = *wait.party->row;
    const double end = offsets_[wait.party->place] + wait.time + threshold::kClockSlack +
                       threshold::kWaitSlack * (row.wait_until - row.wait_from);
    if (known->second <= end || binds_all(row) || row.operation == "recv")
      return {wait.call->signal, known->second};
    std::pair<std::int32_t, double> cause{Act::kNone, -HUGE_VAL};
    for (const Party& party : wait.call->parties) {
      if (posted(party) <= end && posted(party) > cause.second) cause = {party.signal, posted(party)};
    }
    return cause;
  }

  std::vector<Act> acts_of(std::size_t place, std::vector<Point> points) {
    const RankStep& own = (*ranks_)[place];
    // A call that is made as a wait ends comes after that.
    std::ranges::sort(points, {}, [](const Point& point) {
      const double time = point.is_wait
                              ? std::max(point.time - threshold::kClockSlack / 10, point.party->row->posted_at)
                              : point.time;
      return std::tuple(time, point.is_wait, point.party->signal);
    });
    points.push_back({.time = own.seconds, .compute = own.compute});
    // The rank is at a point once it has begun to wait for that or a later one.
    std::vector<double> reached(points.size() + 1, HUGE_VAL);
    for (std::size_t at = points.size(); at-- > 0;)
      reached[at] = std::min(
          {points[at].time, reached[at + 1], points[at].is_wait ? points[at].party->row->wait_from : HUGE_VAL});
    std::vector<Act> acts;
    double time = 0;
    double compute = 0;
    double delays = 0;
    double ready = -HUGE_VAL;
    for (std::size_t at = 0; at < points.size(); ++at) {
      const Point& point = points[at];
      const double arrived = std::max(reached[at], time);
      const double work = std::max(point.compute - compute, 0.0);
      Act& act = acts.emplace_back(Act{.rank = static_cast<std::uint32_t>(place),
                                       .delay_share = static_cast<float>(std::max(arrived - time - work, 0.0)),
                                       .compute = static_cast<float>(work)});
      delays += act.delay_share;
      compute += work;
      time = arrived;
      if (point.call == nullptr) break;
      if (!point.is_wait) {
        act.gives = point.party->signal;
        act.gives_too = point.call->signal;
        continue;
      }
      const auto [signal, given] = cause_of(point);
      act.awaits = signal;
      act.kind = static_cast<std::uint32_t>(std::hash<std::string>()(
          fmt::format("{} {} {}", point.party->row->operation, point.party->row->bytes, point.call->expected)));
      ready = std::max(ready, given - offsets_[place]);
      // Calls that end together were waited for together.
      if (points[at + 1].is_wait && points[at + 1].time - point.time < threshold::kClockSlack / 10) continue;
      act.transfer =
          static_cast<float>(std::max(point.time - std::max(std::exchange(ready, -HUGE_VAL), arrived), 0.0));
      time = std::max(time, point.time);
    }
    for (Act& act : acts) act.delay_share = delays > 0 ? static_cast<float>(act.delay_share / delays) : 0;
    if (delays == 0) acts.front().delay_share = 1;
    return acts;
  }

  [[nodiscard]] std::vector<int> givers_of_signals(const std::vector<std::vector<Act>>& acts) const {
    std::vector<int> givers(static_cast<std::size_t>(signals_));
    for (const std::vector<Act>& own : acts) {
      for (const Act& act : own) {
        if (act.gives == Act::kNone) continue;
        for (const std::int32_t signal : {act.gives, act.gives_too}) ++givers[static_cast<std::size_t>(signal)];
      }
    }
    return givers;
  }

  /// Where the clocks' errors have made a circle, one wait is let go.
  [[nodiscard]] std::vector<Act> in_order(std::vector<std::vector<Act>> acts) const {
    std::vector<int> owed = givers_of_signals(acts);
    std::vector<std::vector<std::size_t>> waiting(owed.size());
    std::vector<std::size_t> able;
    std::size_t count = 0;
    for (const std::vector<Act>& own : acts) {
      able.push_back(able.size());
      count += own.size();
    }
    std::vector<std::size_t> done(acts.size());
    std::vector<Act> all;
    all.reserve(count);
    const auto progress = [&](std::size_t place) {
      return static_cast<double>(done[place]) / static_cast<double>(acts[place].size());
    };
    while (all.size() < count) {
      if (able.empty()) {
        able.push_back(0);
        for (std::size_t place = 0; place < acts.size(); ++place)
          able[0] = progress(place) < progress(able[0]) ? place : able[0];
        acts[able[0]][done[able[0]]].awaits = Act::kNone;
      }
      const std::size_t place = able.back();
      able.pop_back();
      for (; done[place] < acts[place].size(); ++done[place]) {
        const Act& act = acts[place][done[place]];
        if (act.awaits != Act::kNone && owed[static_cast<std::size_t>(act.awaits)] > 0) {
          waiting[static_cast<std::size_t>(act.awaits)].push_back(place);
          break;
        }
        all.push_back(act);
        if (act.gives == Act::kNone) continue;
        for (const std::int32_t signal : {act.gives, act.gives_too}) {
          const std::vector<std::size_t>& freed = waiting[static_cast<std::size_t>(signal)];
          if (--owed[static_cast<std::size_t>(signal)] == 0)
            able.insert(able.end(), freed.begin(), freed.end());
        }
      }
    }
    return all;
  }

  const std::vector<RankStep>* ranks_;
  std::map<std::pair<std::tuple<const void*, std::int64_t, std::int64_t>, std::size_t>, LinkedCall> calls_;
  std::map<const LinkedCall*, double> latest_;
  std::vector<double> offsets_;
  std::int32_t signals_ = 0;
};

}  // namespace

void Groups::add(const std::string& name, std::vector<int> ranks) {
  std::ranges::sort(ranks);
  if (!ranks.empty() && find(name, ranks.front()) == nullptr) all_.emplace(name, std::move(ranks));
}

const std::vector<int>* Groups::find(const std::string& name, std::int64_t rank) const {
  for (auto [at, end] = all_.equal_range(name); at != end; ++at) {
    if (std::ranges::binary_search(at->second, rank)) return &at->second;
  }
  return nullptr;
}

std::optional<ScheduledStep> link_step(const std::vector<RankStep>& ranks, const Groups& groups) {
  Linker linker(ranks);
  if (!linker.match(groups)) return std::nullopt;
  linker.set_clocks();
  return linker.step();
}

}  // namespace stallmap::attribution
