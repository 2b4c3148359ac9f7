#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/units.hpp"

// What is kept of a trace of PyTorch's profiler while it is read. Times are the trace's microseconds.
namespace stallmap::import {

inline constexpr base::Bytes kMostTraceBytes = 32 * base::kGiB;  ///< once it is unpacked
inline constexpr base::Bytes kMostValueBytes = 16 * base::kMiB;
inline constexpr std::size_t kMostTraceEvents = 50'000'000;
inline constexpr int kMostTraceDepth = 32;

struct Interval {
  double start = 0;
  double end = 0;
};

/// A call to other ranks, as far as one event tells of it.
struct CallInfo {
  std::string operation{};
  std::string group{};
  std::int64_t peer = -1;
  std::int64_t peer_in_group = -1;
  double bytes = 0;
};

struct HostEvent : Interval {
  enum class Kind : std::uint8_t {
    op,
    backward,
    step,
    optimizer,
    loader,
    checkpoint,
    call,      ///< "c10d::send"
    record,    ///< "record_param_comms"
    transfer,  ///< "nccl:send", which only launches; "gloo:send", which lasts until it has ended
    wait,
  };
  Kind kind = Kind::op;
  std::uint32_t thread = 0;
  std::int32_t detail = -1;  ///< a step's number, an optimizer's class, or a place in `calls`
  float size = 0;            ///< the elements of its first input
};

struct DeviceEvent : Interval {
  enum class Kind : std::uint8_t { compute, communication, local_copy, upload, pinned_upload, download };
  Kind kind = Kind::compute;
  std::int32_t device = 0;
  std::int32_t call = -1;
  std::int64_t correlation = -1;
  float size = 0;  ///< a kernel's blocks, or a copy's bytes
};

struct Launch {
  std::int64_t correlation = 0;
  double time = 0;
  std::uint32_t thread = 0;
};

struct TraceEvents {
  std::int64_t rank = -1;
  std::int64_t world_size = 0;
  std::string host;
  std::string backend;
  std::string gpu_name;
  std::map<std::string, std::vector<int>> groups;
  std::size_t timeless_events = 0;
  bool has_workers = false;
  bool has_data_loader = false;
  double first_batch = 0;  ///< the length of what the first layer was given; 0 if shapes were not recorded
  /// Why the rest of the file was not read; empty if it was.
  std::string broken;

  std::vector<HostEvent> host_events;
  std::vector<DeviceEvent> device_events;
  std::vector<Launch> launches;
  std::vector<CallInfo> calls;
};

/// `read` fills a buffer, and returns how much of it; 0 at the end. Throws a UsageError, without the file's
/// name, if it is no trace or past a limit.
TraceEvents parse_trace(const std::function<std::size_t(std::span<char>)>& read);

}  // namespace stallmap::import
