#pragma once

#include <vector>

#include "import/traces/cover.hpp"

namespace stallmap::import {

/// A communication kernel, or gloo's work on a call.
struct Transfer : Interval {
  double launched = 0;
  std::vector<CallInfo> calls{};  ///< a batch of messages has one kernel
};

/// Work of the device, with when the host asked for it.
struct DeviceWork : Interval {
  double launched = 0;
  DeviceEvent::Kind kind = DeviceEvent::Kind::compute;
  double size = 0;
};

/// What the device that computes was doing at each moment, be it a GPU or the CPU.
struct Activity {
  explicit Activity(TraceEvents& trace);

  bool on_gpu = false;
  std::size_t devices = 0;          ///< with kernels, of which the busiest is taken
  std::vector<DeviceWork> work;     ///< by launch; without communication
  std::vector<Transfer> transfers;  ///< by launch
  Cover kernels;                    ///< that compute; on a CPU, its operators
  Cover communication;

  // These do not overlap. Where several hold, the first counts.
  Cover compute;
  Cover exposed;
  Cover copies;
  Cover loader;
  Cover checkpoint;
  Cover launches;
};

Cover cover_of(const TraceEvents& trace, std::initializer_list<HostEvent::Kind> kinds);

}  // namespace stallmap::import
