#pragma once

#include <functional>
#include <memory>

#include "device/monitor.hpp"
#include "session/probe.hpp"
#include "world/world.hpp"

namespace stallmap::session {

/// Watches this rank's GPU while probes run. Telemetry that fails or hangs never fails a probe: its row says
/// why.
class Telemetry {
 public:
  using Open = std::function<std::unique_ptr<device::Monitor>()>;
  /// `open` is called on another thread, so it must own all that it touches.
  explicit Telemetry(Open open);

  /// Runs the probe, and adds the tables "telemetry" and "telemetry_samples" to its result.
  Result watch(world::World& world, const std::function<Result()>& probe);

 private:
  struct Source;
  std::shared_ptr<Source> source_;
  bool hung_ = false;
};

}  // namespace stallmap::session
