#include "import/traces/activity.hpp"

#include <algorithm>

#include "import/traces/thresholds.hpp"

namespace stallmap::import {
namespace {

using Host = HostEvent::Kind;
using Device = DeviceEvent::Kind;

struct Launched {
  Launch launch;
  DeviceEvent* event;
};

/// In the order of their launches. One whose launch was not traced counts as launched when it began.
std::vector<Launched> with_launches(TraceEvents& trace) {
  std::ranges::sort(trace.launches, {}, &Launch::correlation);
  std::vector<Launched> all;
  all.reserve(trace.device_events.size());
  for (DeviceEvent& event : trace.device_events) {
    const auto launch = std::ranges::lower_bound(trace.launches, event.correlation, {}, &Launch::correlation);
    const bool found = launch != trace.launches.end() && launch->correlation == event.correlation;
    all.push_back({found ? *launch : Launch{.time = event.start}, &event});
  }
  std::ranges::stable_sort(all, {}, [](const Launched& one) { return one.launch.time; });
  return all;
}

std::size_t keep_busiest_device(std::vector<DeviceEvent>& events) {
  std::map<std::int32_t, double> busy;
  for (const DeviceEvent& event : events) {
    if (event.kind == Device::compute) busy[event.device] += event.end - event.start;
  }
  if (busy.size() > 1) {
    const std::int32_t busiest = std::ranges::max_element(busy, {}, &decltype(busy)::value_type::second)->first;
    std::erase_if(events, [&](const DeviceEvent& event) { return event.device != busiest; });
  }
  return busy.size();
}

/// Whatever its name, the last kernel that a collective's call launches is the one that communicates.
void find_unnamed_kernels(const TraceEvents& trace, std::vector<Launched>& all) {
  for (const HostEvent& call : trace.host_events) {
    if (call.kind != Host::transfer) continue;
    DeviceEvent* last = nullptr;
    for (auto at =
             std::ranges::lower_bound(all, call.start, {}, [](const Launched& one) { return one.launch.time; });
         at != all.end() && at->launch.time <= call.end &&
         (last == nullptr || last->kind != Device::communication);
         ++at) {
      if (at->launch.thread == call.thread && at->event->kind <= Device::communication) last = at->event;
    }
    if (last != nullptr) last->kind = Device::communication;
  }
}

void fill_in(CallInfo& call, const CallInfo& more) {
  if (call.operation.empty()) call.operation = more.operation;
  if (call.group.empty()) call.group = more.group;
  if (call.peer < 0) call.peer = more.peer;
  if (call.peer_in_group < 0) call.peer_in_group = more.peer_in_group;
  call.bytes = std::max(call.bytes, more.bytes);
}

/// The host's account of each call: up to three events, one inside the other, that each know a part.
struct HostCall : Interval {
  std::uint32_t thread = 0;
  CallInfo info{};
};

std::vector<HostCall> host_calls(const TraceEvents& trace) {
  std::vector<HostCall> calls;
  std::map<std::uint32_t, std::size_t> latest;
  for (const HostEvent& event : trace.host_events) {
    if (event.kind != Host::call && event.kind != Host::record && event.kind != Host::transfer) continue;
    const CallInfo& info = trace.calls[static_cast<std::size_t>(event.detail)];
    const auto outer = latest.find(event.thread);
    if (outer != latest.end() && event.start < calls[outer->second].end && event.kind != Host::call &&
        (info.operation.empty() || info.operation == calls[outer->second].info.operation)) {
      fill_in(calls[outer->second].info, info);
    } else if (!info.operation.empty() && info.operation != "coalesced") {
      latest[event.thread] = calls.size();
      calls.push_back({static_cast<const Interval&>(event), event.thread, info});
    }
  }
  return calls;
}

/// A kernel carries out the call that launched it, or the messages that were gathered since the last one.
std::vector<Transfer> kernel_transfers(const TraceEvents& trace, const std::vector<Launched>& all) {
  const std::vector<HostCall> calls = host_calls(trace);
  std::map<std::uint32_t, std::vector<const HostCall*>> pending;
  std::vector<Transfer> transfers;
  auto next = calls.begin();
  for (const auto& [launch, event] : all) {
    if (event->kind != Device::communication) continue;
    for (; next != calls.end() && next->start <= launch.time; ++next) pending[next->thread].push_back(&*next);
    Transfer& transfer = transfers.emplace_back(Transfer{static_cast<const Interval&>(*event), launch.time});
    const std::vector<const HostCall*> made = std::exchange(pending[launch.thread], {});
    for (const HostCall* call : made) {
      if (call->info.operation == "send" || call->info.operation == "recv")
        transfer.calls.push_back(call->info);
    }
    if (!transfer.calls.empty()) continue;
    transfer.calls.push_back(made.empty() ? CallInfo{} : made.back()->info);
    if (event->call >= 0) fill_in(transfer.calls.back(), trace.calls[static_cast<std::size_t>(event->call)]);
  }
  return transfers;
}

/// A message's event lies in that of its call, which knows the peer.
std::vector<Transfer> gloo_transfers(const TraceEvents& trace) {
  std::map<std::uint32_t, const HostEvent*> latest;
  std::vector<Transfer> transfers;
  for (const HostEvent& event : trace.host_events) {
    if (event.kind == Host::call) latest[event.thread] = &event;
    if (event.kind != Host::transfer) continue;
    CallInfo info = trace.calls[static_cast<std::size_t>(event.detail)];
    if (const HostEvent* call = latest[event.thread]; call != nullptr && event.start <= call->end)
      info.peer_in_group = trace.calls[static_cast<std::size_t>(call->detail)].peer_in_group;
    transfers.push_back({static_cast<const Interval&>(event), event.start, {info}});
  }
  return transfers;
}

/// An operator that makes a call, as a tensor-parallel layer's does, waits for it until it goes on to the next.
Cover waits_in_operators(const TraceEvents& trace) {
  std::vector<Interval> waits;
  std::map<std::uint32_t, const HostEvent*> calling;
  for (const HostEvent& event : trace.host_events) {
    const HostEvent*& call = calling[event.thread];
    if (call != nullptr && event.start >= call->end)
      waits.push_back({std::exchange(call, nullptr)->start, event.start});
    if (event.kind == Host::call) call = &event;
    if (event.kind == Host::wait) waits.push_back({event.start, event.end});
  }
  return Cover(std::move(waits));
}

template <class Items, class Test>
Cover cover_where(const Items& items, const Test& test) {
  std::vector<Interval> intervals;
  for (const auto& item : items) {
    if (test(item)) intervals.push_back({item.start, item.end});
  }
  return Cover(std::move(intervals));
}

}  // namespace

Cover cover_of(const TraceEvents& trace, std::initializer_list<Host> kinds) {
  return cover_where(trace.host_events,
                     [&](const HostEvent& event) { return std::ranges::count(kinds, event.kind) > 0; });
}

Activity::Activity(TraceEvents& trace) : devices(keep_busiest_device(trace.device_events)) {
  on_gpu = devices > 0;
  std::ranges::sort(trace.host_events, {},
                    [](const HostEvent& event) { return std::pair(event.start, -event.end); });
  const Cover operators = cover_of(trace, {Host::op, Host::backward, Host::optimizer});
  const Cover loading = cover_of(trace, {Host::loader});
  const Cover saving = cover_of(trace, {Host::checkpoint});
  if (on_gpu) {
    std::vector<Launched> all = with_launches(trace);
    find_unnamed_kernels(trace, all);
    transfers = kernel_transfers(trace, all);
    for (const auto& [launch, event] : all) {
      if (event->kind != Device::communication)
        work.push_back({static_cast<const Interval&>(*event), launch.time, event->kind, event->size});
    }
  }
  if (transfers.empty() && (!on_gpu || trace.backend == "gloo")) transfers = gloo_transfers(trace);
  communication = cover_where(transfers, [](const Transfer&) { return true; });
  if (on_gpu) {
    kernels = cover_where(work, [](const DeviceWork& own) { return own.kind == Device::compute; });
    compute = cover_where(work, [](const DeviceWork& own) { return own.kind <= Device::local_copy; });
  } else {
    // Python between two operators is part of a CPU's pass.
    const Cover between = Cover(operators.intervals(), trace_threshold::kPythonGap * 1e6) - communication;
    compute = kernels =
        ((operators - (waits_in_operators(trace) & communication)) | between) - loading - saving;
  }
  Cover taken = compute;
  const auto claim = [&](const Cover& wanted) {
    Cover own = wanted - taken;
    taken = taken | wanted;
    return own;
  };
  exposed = claim(communication);
  copies = claim(cover_where(work, [](const DeviceWork& own) { return own.kind > Device::local_copy; }));
  loader = claim(loading);
  checkpoint = claim(saving);
  if (on_gpu) launches = claim(Cover((operators | compute).intervals(), trace_threshold::kPythonGap * 1e6));
}

}  // namespace stallmap::import
