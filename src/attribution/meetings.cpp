#include "attribution/meetings.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "record/outliers.hpp"

namespace stallmap::attribution {
namespace {

Meeting of_all_ranks(const Timeline& timeline) {
  Meeting meeting;
  meeting.ranks.resize(timeline.ranks.size());
  std::iota(meeting.ranks.begin(), meeting.ranks.end(), 0);
  for (std::size_t step = 0; step < timeline.steps.front().size(); ++step) {
    for (const auto& own : timeline.steps) {
      meeting.arrivals.push_back(
          {.compute_seconds = own[step].compute_seconds, .wait_seconds = own[step].reduce_wait_seconds});
    }
  }
  return meeting;
}

/// One for each rank, with the compute that is in none of `meetings`.
std::vector<Meeting> step_ends(const Timeline& timeline, const std::vector<Meeting>& meetings) {
  std::vector<Meeting> ends(timeline.ranks.size());
  for (std::size_t rank = 0; rank < ends.size(); ++rank) {
    ends[rank].ranks = {rank};
    for (const record::StepCosts& step : timeline.steps[rank])
      ends[rank].arrivals.push_back({.compute_seconds = step.compute_seconds});
  }
  for (const Meeting& meeting : meetings) {
    const std::size_t members = meeting.ranks.size();
    for (std::size_t at = 0; at < meeting.arrivals.size(); ++at) {
      double& rest = ends.at(meeting.ranks[at % members]).arrivals.at(at / members).compute_seconds;
      rest = std::max(rest - meeting.arrivals[at].compute_seconds, 0.0);
    }
  }
  return ends;
}

void set_against_each_other(const std::vector<Meeting*>& alike, std::size_t steps) {
  for (std::size_t step = 0; step < steps; ++step) {
    std::vector<double> computes;
    std::vector<double> transfers;
    for (Meeting* meeting : alike) {
      std::size_t last = 0;
      for (std::size_t member = 0; member < meeting->ranks.size(); ++member) {
        computes.push_back(meeting->arrival(step, member).compute_seconds);
        if (meeting->arrival(step, member).wait_seconds < meeting->arrival(step, last).wait_seconds)
          last = member;
      }
      transfers.push_back(meeting->arrival(step, last).wait_seconds);
      meeting->steps.push_back({.last = last, .transfer = transfers.back()});
    }
    const double compute = record::typical_of(record::Measure::cost, std::move(computes));
    const double transfer = record::typical_of(record::Measure::cost, std::move(transfers));
    for (Meeting* meeting : alike) {
      meeting->steps.back().typical_compute = compute;
      meeting->steps.back().typical_transfer = transfer;
    }
  }
}

void chain(std::vector<Meeting>& meetings, std::size_t ranks) {
  std::vector<std::size_t> latest(ranks);
  for (std::size_t at = 0; at < meetings.size(); ++at) {
    for (const std::size_t rank : meetings[at].ranks) latest[rank] = at;
  }
  for (std::size_t at = 0; at < meetings.size(); ++at) {
    for (const std::size_t rank : meetings[at].ranks) {
      meetings[at].before.push_back(latest[rank]);
      latest[rank] = at;
    }
  }
}

}  // namespace

Meetings meetings_of(const Timeline& timeline) {
  std::vector<Meeting> meetings;
  for (const Collective& collective : timeline.collectives) {
    Meeting& meeting = meetings.emplace_back();
    meeting.ranks = timeline.groups.at(collective.group);
    meeting.arrivals = collective.arrivals;
  }
  if (meetings.empty()) {
    meetings.push_back(of_all_ranks(timeline));
  } else {
    for (Meeting& end : step_ends(timeline, meetings)) meetings.push_back(std::move(end));
  }
  std::map<std::optional<std::string>, std::vector<Meeting*>> by_name;
  for (std::size_t at = 0; at < meetings.size(); ++at) {
    const bool listed = at < timeline.collectives.size();
    by_name[listed ? std::optional(timeline.collectives[at].name) : std::nullopt].push_back(&meetings[at]);
  }
  for (const auto& [name, alike] : by_name) set_against_each_other(alike, timeline.steps.front().size());
  chain(meetings, timeline.ranks.size());
  return std::make_shared<const std::vector<Meeting>>(std::move(meetings));
}

}  // namespace stallmap::attribution
