#include "device/device.hpp"

#include <gmock/gmock.h>

#include "support/temp_folder.hpp"
#include "support/waiting.hpp"

namespace stallmap::device {
namespace {

/// What every device must do.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "emulated") {
      device = open_emulated();
    } else if (const CudaSurvey survey = survey_cuda(); survey.state == CudaSurvey::State::ready) {
      device = open_cuda(0);
    } else {
      GTEST_SKIP() << survey.problem;
    }
  }
  std::unique_ptr<Device> device;
};

TEST_P(DeviceTest, SaysWhatItIs) {
  EXPECT_EQ(device->describe().kind, GetParam());
  EXPECT_EQ(device->emulated(), GetParam() == "emulated");
  EXPECT_EQ(device->describe().uuid.starts_with("GPU-"), GetParam() == "cuda");
}

TEST_P(DeviceTest, MemoryHoldsWhatIsWritten) {
  const std::vector<int> written{1, 2, 3, 4};
  std::vector<int> read(2);
  const auto memory = device->allocate(1000);
  memory->write(100, std::as_bytes(std::span(written)));
  memory->read(104, std::as_writable_bytes(std::span(read)));
  EXPECT_THAT(read, testing::ElementsAre(2, 3));
}

TEST_P(DeviceTest, StagingIsPageAligned) {
  const auto staging = device->allocate_staging(5000);
  EXPECT_GE(staging->size(), 5000);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(staging->data()) % core::page_size(), 0);
}

TEST_P(DeviceTest, StepsEndAndReportNoMoreThanTheirWallTime) {
  const auto staging = device->allocate_staging(core::kMiB);
  const auto trainer = device->make_trainer(core::kMiB, 2);
  trainer->set_work({std::chrono::milliseconds(20)});
  for (int step = 0; step < 3; ++step) {
    const core::Stopwatch watch;
    trainer->upload(staging->bytes());
    const Event& first = trainer->compute_until(0);
    const Event& last = trainer->compute_until(1);
    ASSERT_TRUE(test::eventually([&] { return last.poll().done; }));
    EXPECT_TRUE(first.poll().done);
    EXPECT_TRUE(trainer->uploaded());
    const StepTimes times = trainer->finish_step();
    EXPECT_GT(times.compute.count(), 0);
    EXPECT_LE(times.compute.count(), watch.wall().count());
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, DeviceTest, testing::Values("emulated", "cuda"));

TEST(Emulated, BucketsAreDueThroughTheBackwardPass) {
  const auto trainer = open_emulated()->make_trainer(0, 2);
  trainer->set_work({core::Seconds(300)});
  const core::TimePoint start = core::now();
  const core::Poll first = trainer->compute_until(0).poll();
  const core::Poll last = trainer->compute_until(1).poll();
  EXPECT_FALSE(first.done);
  EXPECT_NEAR((first.due - start).count(), 200, 10);
  EXPECT_NEAR((last.due - first.due).count(), 100, 1e-6);
}

TEST(CudaSurvey, GivesGpusOrAProblem) {
  const CudaSurvey survey = survey_cuda();
  EXPECT_EQ(survey.gpus > 0, survey.state == CudaSurvey::State::ready);
  EXPECT_EQ(survey.problem.empty(), survey.state == CudaSurvey::State::ready);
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
