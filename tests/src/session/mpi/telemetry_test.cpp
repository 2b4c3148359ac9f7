#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "session/telemetry.hpp"
#include "support/mpi_world.hpp"

namespace stallmap::session {
namespace {

TEST(Telemetry, NvmlThatHangsCostsOnlyTheTelemetry) {
  const auto released = std::make_shared<std::atomic<bool>>(false);
  Telemetry telemetry([released]() -> std::unique_ptr<device::Monitor> {
    while (!*released) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    throw base::UsageError("too late");
  });
  world::World& world = test::job_world();
  const base::Seconds timeout = world.timeout();
  world.set_timeout(base::Seconds(1));
  for (int probe = 0; probe < 2; ++probe) {
    const Result result = telemetry.watch(world, [] { return Result{"done", {}, {}}; });
    EXPECT_EQ(result.backend, "done");
    EXPECT_EQ(record::from_table<record::TelemetryRow>(result.tables.at("telemetry")).at(0).problem,
              "NVML did not answer");
  }
  world.set_timeout(timeout);
  *released = true;
}

}  // namespace
}  // namespace stallmap::session
