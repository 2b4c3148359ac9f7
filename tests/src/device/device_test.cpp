#include "device/device.hpp"

#include <gmock/gmock.h>

#include "support/temp_folder.hpp"

namespace stallmap::device {
namespace {

TEST(Emulated, BucketsAreDueThroughTheBackwardPass) {
  const auto trainer = open_emulated()->make_trainer(0, 2);
  trainer->set_work({base::Seconds(300)});
  const base::TimePoint start = base::now();
  const base::Poll first = trainer->compute_until(0).poll();
  const base::Poll last = trainer->compute_until(1).poll();
  EXPECT_FALSE(first.done);
  EXPECT_NEAR((first.due - start).count(), 200, 10);
  EXPECT_NEAR((last.due - first.due).count(), 100, 1e-6);
}

TEST(NvidiaHardware, IsADriverOrADataCentreGpu) {
  const test::TempFolder root;
  root.write("sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de\n");
  root.write("sys/bus/pci/devices/0000:01:00.0/class", "0x030000\n");
  EXPECT_FALSE(has_nvidia_hardware(root.path())) << "a laptop's display";
  root.write("sys/bus/pci/devices/0000:01:00.0/class", "0x030200\n");
  EXPECT_TRUE(has_nvidia_hardware(root.path()));

  const test::TempFolder container;
  container.write("proc/driver/nvidia/version", "NVRM");
  EXPECT_TRUE(has_nvidia_hardware(container.path()));
}

}  // namespace
}  // namespace stallmap::device
