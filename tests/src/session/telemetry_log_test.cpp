#include "session/telemetry_log.hpp"

#include <gtest/gtest.h>

namespace stallmap::session {
namespace {

using base::Seconds;

TEST(TelemetryLog, WhatWasNeverReadIsAbsent) {
  TelemetryLog log(4);
  log.add(Seconds(1), {});
  const record::TelemetryRow row = log.summary({}, {}, Seconds(2));
  for (const double value :
       {row.power_w, row.peak_power_w, row.energy_j, row.throttled_share, row.ecc_corrected, row.pcie_width}) {
    EXPECT_TRUE(std::isnan(value));
  }
}

TEST(TelemetryLog, ALongProbeKeepsItsPeakAndStaysWithinTheCap) {
  TelemetryLog log(10);
  for (int i = 0; i < 5000; ++i) {
    log.add(
        Seconds(i),
        {{.power_w = i < 500 ? 50.0 : 300.0}, i == 4001 ? 700 : 0.0, {"power_cap"}, i % 4 == 0 ? 1.0 : 0.0});
  }
  record::TelemetryRow before;
  record::TelemetryRow after;
  std::tie(before.energy_j, after.energy_j, before.ecc_corrected, after.ecc_corrected) =
      std::tuple(100, 350, 9, 2);
  const record::TelemetryRow row = log.summary(before, after, Seconds(5000));
  EXPECT_EQ(row.power_w, 300);
  EXPECT_EQ(row.peak_power_w, 700);
  EXPECT_EQ(row.throttled_share, 0.25);
  EXPECT_EQ(row.energy_j, 250);
  EXPECT_TRUE(std::isnan(row.ecc_corrected)) << "the counter was reset";
  EXPECT_EQ(log.samples().size(), 10U);
  EXPECT_GT(log.samples().back().seconds, 4000);
}

}  // namespace
}  // namespace stallmap::session
