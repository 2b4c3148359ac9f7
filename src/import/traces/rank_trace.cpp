#include "import/traces/rank_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/host_list.hpp"
#include "base/statistics.hpp"
#include "import/traces/activity.hpp"
#include "import/traces/thresholds.hpp"

namespace stallmap::import {
namespace {

using Host = HostEvent::Kind;
using Device = DeviceEvent::Kind;

constexpr std::size_t kMostTracedSteps = 1024;
constexpr double kLeastActivationBytes = 1024;

/// Where optimizers of several classes take turns, each with a backward pass, the rarest marks the steps.
Cover updates_in(const TraceEvents& trace) {
  std::map<std::int32_t, std::vector<Interval>> classes;
  for (const HostEvent& event : trace.host_events) {
    if (event.kind == Host::optimizer) classes[event.detail].push_back({event.start, event.end});
  }
  std::erase_if(classes, [](const auto& entry) { return entry.second.size() < 2; });
  if (classes.empty()) return {};
  const auto rarity = [](const auto& entry) {
    return std::pair(entry.second.size(), -entry.second.front().end);
  };
  return Cover(std::ranges::min_element(classes, {}, rarity)->second);
}

/// By number. Without the profiler's own, a step ends with its optimizer. Failing that, all is one step.
std::map<std::int64_t, Interval> host_steps(const TraceEvents& trace, const Activity& activity,
                                            std::string& source) {
  std::map<std::int64_t, Interval> steps;
  for (const HostEvent& event : trace.host_events) {
    if (event.kind == Host::step) steps.try_emplace(event.detail, static_cast<const Interval&>(event));
  }
  source = "profiler";
  if (steps.empty()) {
    source = "optimizer";
    const Cover backward = cover_of(trace, {Host::backward});
    std::vector<double> ends;
    for (const Cover updates = updates_in(trace); const Interval& update : updates.intervals()) {
      // Several optimizers in a row end one step.
      if (!ends.empty() && backward.seconds() > 0 && backward.seconds({ends.back(), update.start}) == 0)
        ends.pop_back();
      ends.push_back(update.end);
    }
    for (std::size_t step = 1; step < ends.size(); ++step)
      steps[record::whole(step)] = {ends[step - 1], ends[step]};
  }
  if (const Cover all = activity.compute | activity.loader; steps.empty() && !all.intervals().empty()) {
    source = "none";
    steps[0] = {all.intervals().front().start, all.intervals().back().end};
  }
  const auto length = [](const auto& step) { return step.second.end - step.second.start; };
  const double usual = base::high_median(base::each(steps, length));
  // The profiler begins a step that the loop has no batch for, and a job's first step sets everything up.
  if (steps.size() > 1 && length(*steps.rbegin()) < trace_threshold::kStubStep * usual)
    steps.erase(std::prev(steps.end()));
  if (steps.size() > 2 && steps.begin()->first == 0 &&
      length(*steps.begin()) > trace_threshold::kWarmUpStep * usual)
    steps.erase(steps.begin());
  while (steps.size() > kMostTracedSteps) steps.erase(steps.begin());
  return steps;
}

template <class Items, class Time>
auto launched_in(const Items& items, const Interval& step, Time time) {
  return std::span(std::ranges::lower_bound(items, step.start, {}, time),
                   std::ranges::lower_bound(items, step.end, {}, time));
}

class StepReader {
 public:
  StepReader(const TraceEvents& trace, const Activity& activity)
      : trace_(&trace),
        activity_(&activity),
        overlapped_(activity.on_gpu ? activity.compute & activity.communication : Cover()),
        backward_(cover_of(trace, {Host::backward})),
        loading_(cover_of(trace, {Host::loader})) {
    for (double latest = 0; const DeviceWork& work : activity.work)
      done_.push_back(latest = std::max(latest, work.end));
    std::set<std::vector<int>> distinct;
    for (const auto& [name, ranks] : trace.groups) {
      if (ranks.size() > 1) distinct.insert(ranks);
    }
    only_world_ = distinct.size() < 2;
  }

  [[nodiscard]] RankTrace::Step read(const Interval& host) const {
    const Activity& did = *activity_;
    const Interval time{begin_on_device(host.start), std::max(host.end, done_by(host.end))};
    RankTrace::Step step{.costs = {.step_seconds = 1e-6 * (time.end - time.start),
                                   .data_wait_seconds = did.loader.seconds(time),
                                   .copy_wait_seconds = did.copies.seconds(time),
                                   .compute_seconds = did.compute.seconds(time),
                                   .reduce_wait_seconds = did.exposed.seconds(time),
                                   .launch_seconds = did.launches.seconds(time),
                                   .overlapped_seconds = overlapped_.seconds(time),
                                   .checkpoint_seconds = did.checkpoint.seconds(time)}};
    watch::Costs& costs = step.costs;
    costs.checkpoints = costs.checkpoint_seconds > 0 ? 1 : 0;
    const double rest = std::max(costs.step_seconds - costs.data_wait_seconds - costs.copy_wait_seconds -
                                     costs.compute_seconds - costs.reduce_wait_seconds -
                                     costs.checkpoint_seconds - costs.launch_seconds,
                                 0.0);
    // Whatever feeds a job with no known loader does so between the operators.
    costs.unseen_seconds = loading_.intervals().empty() ? rest : 0;
    costs.host_seconds = costs.launch_seconds + rest - costs.unseen_seconds;
    costs.blocked_seconds = trace_->has_workers ? 0 : loading_.seconds(host);
    add_sizes(host, costs);
    add_calls(host, time, step);
    return step;
  }

 private:
  [[nodiscard]] std::size_t launched_before(double time) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(activity_->work, time, {}, &DeviceWork::launched) -
                                    activity_->work.begin());
  }

  /// When the device had done all that the host had launched by then.
  [[nodiscard]] double done_by(double time) const {
    const std::size_t count = launched_before(time);
    return count > 0 ? done_[count - 1] : 0;
  }

  /// The trace does not show the work that was queued before it began, but for how long that held its first.
  [[nodiscard]] double begin_on_device(double time) const {
    if (launched_before(time) > 0 || activity_->work.empty()) return std::max(time, done_by(time));
    const DeviceWork& first = activity_->work.front();
    const double held_until =
        std::min(first.start, activity_->transfers.empty() ? HUGE_VAL : activity_->transfers.front().start);
    return held_until - first.launched > 1e6 * trace_threshold::kPythonGap ? held_until : time;
  }

  /// Without the shapes, the kernels' blocks stand for the size of the work.
  void add_sizes(const Interval& host, watch::Costs& costs) const {
    for (const HostEvent& event : launched_in(trace_->host_events, host, &HostEvent::start))
      costs.elements += event.size;
    costs.batches = static_cast<double>(launched_in(loading_.intervals(), host, &Interval::start).size());
    const bool has_shapes = costs.elements > 0;
    for (const DeviceWork& work : launched_in(activity_->work, host, &DeviceWork::launched)) {
      if (work.kind == Device::compute && !has_shapes) costs.elements += work.size;
      if (work.kind == Device::upload || work.kind == Device::pinned_upload) costs.tensor_bytes += work.size;
    }
  }

  [[nodiscard]] std::int64_t peer_of(const CallInfo& call, const std::vector<int>* group) const {
    if (call.peer >= 0 || call.peer_in_group < 0) return call.peer;
    return group != nullptr && call.peer_in_group < std::ssize(*group)
               ? (*group)[static_cast<std::size_t>(call.peer_in_group)]
               : -1;
  }

  void add_calls(const Interval& host, const Interval& time, RankTrace::Step& step) const {
    const auto since_start = [&](double moment) {
      return 1e-6 * (std::clamp(moment, time.start, time.end) - time.start);
    };
    const auto compute_by = [&](double moment) {
      return activity_->compute.seconds({time.start, std::clamp(moment, time.start, time.end)});
    };
    for (const Transfer& transfer : launched_in(activity_->transfers, host, &Transfer::launched)) {
      const double idle_from = std::max(activity_->compute.last_until(transfer.end), transfer.start);
      const bool in_forward = backward_.seconds(host) > 0 &&
                              backward_.seconds({host.start, transfer.launched}) == 0 &&
                              compute_by(transfer.start) > 0;
      for (const CallInfo& call : transfer.calls) {
        attribution::ExchangeRow row{.group = call.group.empty() && only_world_ ? "0" : call.group,
                                     .operation = call.operation,
                                     .bytes = static_cast<std::int64_t>(call.bytes),
                                     .posted_at = since_start(transfer.start),
                                     .posted_compute = compute_by(transfer.start)};
        const auto known = trace_->groups.find(row.group);
        const std::vector<int>* group = known != trace_->groups.end() ? &known->second : nullptr;
        row.peer = peer_of(call, group);
        row.in_forward = in_forward && call.bytes >= kLeastActivationBytes &&
                                 (row.operation == "all_reduce" || row.operation == "reduce_scatter")
                             ? 1
                             : 0;
        if (idle_from < transfer.end || row.operation == "recv") {
          row.wait_from = since_start(idle_from);
          row.wait_until = since_start(transfer.end);
          row.waited_compute = compute_by(transfer.end);
        }
        const bool of_all = group != nullptr && std::ssize(*group) >= trace_->world_size;
        if (row.is_message() || row.operation == "all_to_all" || row.in_forward == 1 || !of_all)
          ++step.costs.exchanges;
        ++step.costs.collectives;
        step.costs.collective_bytes += call.bytes;
        step.calls.push_back({.group = row.group, .operation = row.operation, .bytes = row.bytes});
        step.exchanges.push_back(std::move(row));
      }
    }
    attribution::condense(step.exchanges);
    if (trace_->world_size > 1 && activity_->transfers.empty()) step.costs.opaque_collectives = 1;
  }

  const TraceEvents* trace_;
  const Activity* activity_;
  Cover overlapped_;
  Cover backward_;
  Cover loading_;
  std::vector<double> done_;
  bool only_world_ = false;
};

TraceRow totals_of(const Activity& activity) {
  std::vector<Interval> all(activity.work.begin(), activity.work.end());
  const Cover busy = Cover(std::move(all)) | activity.kernels | activity.communication;
  return {.span_seconds = busy.intervals().empty()
                              ? 0
                              : 1e-6 * (busy.intervals().back().end - busy.intervals().front().start),
          .busy_seconds = busy.seconds(),
          .compute_seconds = activity.kernels.seconds(),
          .communication_seconds = activity.communication.seconds(),
          .exposed_seconds = (activity.communication - activity.kernels).seconds()};
}

}  // namespace

RankTrace steps_of(TraceEvents trace) {
  if (trace.world_size > 1 && !trace.groups.contains("0")) {
    std::vector<int>& world = trace.groups["0"] = std::vector<int>(static_cast<std::size_t>(trace.world_size));
    std::iota(world.begin(), world.end(), 0);
  }
  const Activity activity(trace);
  // The device's events and the steps' own come in any order, so a part of a file shows idle time that was not.
  if (!trace.broken.empty())
    throw base::UsageError(trace.broken + ", and what is left would show idle time that the job did not have");
  if (!activity.on_gpu && (!trace.launches.empty() || trace.backend == "nccl"))
    throw base::UsageError(
        "it is of a job on a GPU, but has no kernels; trace with ProfilerActivity.CUDA, and see that CUPTI "
        "loads");
  RankTrace own{.row = totals_of(activity),
                .trainer = {.rank = trace.rank,
                            .host = trace.host,
                            .world_size = trace.world_size,
                            .device = activity.on_gpu ? "cuda" : "cpu",
                            .loader = trace.has_data_loader && !trace.has_workers ? "map" : "",
                            .num_workers = trace.has_data_loader && !trace.has_workers ? 0 : -1},
                .gpu_name = activity.on_gpu ? trace.gpu_name : "",
                .groups = {},
                .steps = {},
                .first_batch = trace.first_batch,
                .problems = {}};
  own.trainer.pin_memory =
      std::ranges::count(activity.work, Device::pinned_upload, &DeviceWork::kind) > 0 ? 1 : 0;
  const StepReader reader(trace, activity);
  for (const auto& [number, host] : host_steps(trace, activity, own.row.steps_from)) {
    RankTrace::Step step = reader.read(host);
    if (step.costs.step_seconds > 0 && step.costs.compute_seconds > 0) own.steps[number] = std::move(step);
  }
  if (own.steps.empty()) throw base::UsageError("it has no operators or kernels of PyTorch");
  for (const auto& [name, ranks] : trace.groups)
    own.groups.push_back(
        {.name = name, .backend = trace.backend, .size = std::ssize(ranks), .ranks = base::short_ranks(ranks)});
  if (trace.timeless_events > 0)
    own.problems.push_back(
        fmt::format("it has {} without a time", base::counted(trace.timeless_events, "event")));
  if (activity.devices > 1)
    own.problems.push_back(fmt::format("it has {} GPUs, of which the busiest was taken", activity.devices));
  return own;
}

}  // namespace stallmap::import
