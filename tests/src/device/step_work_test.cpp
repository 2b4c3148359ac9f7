#include "device/step_work.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace stallmap::device {
namespace {

/// A model GPU: arithmetic at a fixed rate, and 10 us of launches for each layer.
base::Seconds time_of(const StepWork& work, double flops) {
  const double layer = 2 * std::pow(static_cast<double>(work.gemm_size), 3) / flops + 10e-6;
  return base::Seconds(layer * static_cast<double>(work.layers));
}

TEST(WorkSizer, FindsTheStepTimeOnFastAndSlowGpus) {
  for (const double flops : {10e12, 600e12}) {
    for (const double seconds : {0.005, 0.1, 5.0}) {
      WorkSizer sizer{base::Seconds(seconds)};
      double spent = 0;
      for (int round = 0; round < 20 && !sizer.settled(); ++round) {
        spent += time_of(sizer.work(), flops).count();
        sizer.observe(time_of(sizer.work(), flops));
      }
      SCOPED_TRACE(testing::Message() << seconds << " s at " << flops);
      EXPECT_TRUE(sizer.settled());
      EXPECT_NEAR(time_of(sizer.work(), flops).count(), seconds, 0.011 * seconds);
      EXPECT_EQ(sizer.work().gemm_size % 128, 0);
      EXPECT_LT(spent, 3 * seconds);
    }
  }
}

TEST(WorkSizer, SettlesEvenIfTheTimesNeverDo) {
  for (const double measured : {0.0, 0.15, 100.0}) {
    WorkSizer sizer{base::Seconds(0.1)};
    for (int round = 0; round < 20 && !sizer.settled(); ++round) sizer.observe(base::Seconds(measured));
    EXPECT_TRUE(sizer.settled()) << measured;
    EXPECT_GE(sizer.work().layers, 1);
    EXPECT_LE(sizer.work().gemm_size, 8192);
  }
}

}  // namespace
}  // namespace stallmap::device
