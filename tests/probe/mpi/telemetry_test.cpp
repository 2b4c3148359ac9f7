#include "probe/telemetry.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "support/mpi_world.hpp"

namespace stallmap::probe {
namespace {

TEST(Telemetry, NvmlThatHangsCostsOnlyTheTelemetry) {
  const auto released = std::make_shared<std::atomic<bool>>(false);
  Telemetry telemetry([released]() -> std::unique_ptr<device::Monitor> {
    while (!*released) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    throw core::UsageError("too late");
  });
  world::World& world = test::job_world();
  const core::Seconds timeout = world.timeout();
  world.set_timeout(core::Seconds(1));
  for (int probe = 0; probe < 2; ++probe) {
    const Result result = telemetry.watch(world, [] { return Result{"done", {}, {}}; });
    EXPECT_EQ(result.backend, "done");
    EXPECT_EQ(core::from_table<core::TelemetryRow>(result.tables.at("telemetry")).at(0).problem,
              "NVML did not answer");
  }
  world.set_timeout(timeout);
  *released = true;
}

}  // namespace
}  // namespace stallmap::probe
