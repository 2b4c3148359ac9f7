// The main() of every MPI suite. Rank 0 reports, and a test fails if it fails on any rank.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <memory>

#include "base/host_list.hpp"
#include "support/mpi_world.hpp"

namespace stallmap::test {
namespace {

class MergeFailures : public testing::EmptyTestEventListener {
  /// Printed at once, because a rank that has failed may never reach the end of the test.
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed() || job_world().is_root()) return;
    fmt::print(stderr, "[rank {}] {}:{}: {}\n", job_world().rank(),
               result.file_name() != nullptr ? result.file_name() : "", result.line_number(), result.message());
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    const std::vector<std::string> outcomes = job_world().gather(test.result()->Failed() ? "failed" : "");
    std::vector<int> failed;
    for (std::size_t rank = 1; rank < outcomes.size(); ++rank) {
      if (!outcomes[rank].empty()) failed.push_back(static_cast<int>(rank));
    }
    if (!failed.empty()) ADD_FAILURE() << "failed on " << base::rank_list(failed);
    job_world().barrier();
  }
};

base::ExitStatus run_all_tests() {
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (!job_world().is_root()) {
    const std::unique_ptr<testing::TestEventListener> printer(
        listeners.Release(listeners.default_result_printer()));
  }
  listeners.Append(std::make_unique<MergeFailures>().release());

  bool passed = false;
  try {
    job_world().agree("testing", [&] { passed = RUN_ALL_TESTS() == 0; });
  } catch (const world::JobError& error) {
    if (job_world().speaks()) fmt::print(stderr, "{}\n", error.what());
    passed = false;
  }
  return passed ? base::ExitStatus::ok : base::ExitStatus::failed;
}

}  // namespace

world::World& job_world() {
  static world::World world(std::chrono::seconds(30));
  return world;
}

}  // namespace stallmap::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const stallmap::base::ExitStatus status = stallmap::test::run_all_tests();
  return static_cast<int>(stallmap::test::job_world().leave(status));
}
