#include "base/workers.hpp"

#include <gmock/gmock.h>

#include "support/errors.hpp"
#include "support/waiting.hpp"

namespace stallmap::base {
namespace {

using test::eventually;

TEST(Workers, EachRunsUntilStopped) {
  const auto indices = std::make_shared<std::atomic<int>>(0);
  Workers workers(3, [indices](int index, const Workers::StopFlag& stop) {
    *indices |= 1 << index;
    eventually([&] { return static_cast<bool>(stop); });
  });
  EXPECT_TRUE(eventually([&] { return *indices == 0b111; }));
  EXPECT_FALSE(workers.finished());
  workers.request_stop();
  EXPECT_TRUE(eventually([&] { return workers.finished(); }));
}

TEST(Workers, AnErrorReachesTheOwnerAndStopsTheRest) {
  const auto stopped = std::make_shared<std::atomic<bool>>(false);
  const Workers workers(2, [stopped](int index, const Workers::StopFlag& stop) {
    if (index == 1) throw MeasurementError("bad sector");
    *stopped = eventually([&] { return static_cast<bool>(stop); });
  });
  EXPECT_EQ(test::measurement_error([&] { return eventually([&] { return workers.finished(); }); }),
            "bad sector");
  EXPECT_TRUE(eventually([&] { return stopped->load(); }));
}

TEST(Workers, AStuckThreadIsAbandoned) {
  const auto released = std::make_shared<std::atomic<bool>>(false);
  const Stopwatch watch;
  {
    const Workers workers(1, [released](int, const auto&) { eventually([&] { return released->load(); }); });
  }
  EXPECT_LT(watch.wall().count(), 10);
  *released = true;
  EXPECT_TRUE(eventually([&] { return released.use_count() == 1; }));
}

}  // namespace
}  // namespace stallmap::base
