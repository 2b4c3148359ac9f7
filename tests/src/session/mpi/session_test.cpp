#include <gmock/gmock.h>

#include "record/schema.hpp"
#include "record/step_rows.hpp"
#include "session/device_choice.hpp"
#include "session/session.hpp"
#include "support/errors.hpp"
#include "support/mpi_world.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::session {
namespace {

using enum base::OutputFile::IfItExists;
using test::job_world;

class SessionTest : public testing::Test {
 protected:
  static Result own_row() {
    return {"test",
            {},
            {{"ranks", record::to_table(std::vector<record::HistogramRow>{{.rank = job_world().rank()}})}}};
  }
  bool root = job_world().is_root();
  test::TempFolder folder;
  std::string path = folder / "out.h5";
  Session session{job_world(), base::now()};
};

TEST_F(SessionTest, AKilledJobsFileWouldSayWhereItDied) {
  if (root) session.save_to({path, refuse, "--output"});
  session.measure("first", "the first probe", own_row);
  session.measure("second", "the second probe", [&] {
    if (root) {
      record::RunRecord snapshot = record::load(path);
      EXPECT_EQ(snapshot.status, "running");
      EXPECT_EQ(snapshot.probe("first").status, "passed");
      EXPECT_EQ(snapshot.probe("second").status, "running");
    }
    return own_row();
  });
}

TEST_F(SessionTest, TheLastSnapshotHoldsEveryRanksRows) {
  if (root) session.save_to({path, refuse, "--output"});
  session.measure("prep", "a probe", own_row);
  session.skip("network", "no time");
  session.end(std::nullopt);
  session.save({});
  EXPECT_EQ(session.saved_path(), root ? path : "");
  if (!root) return;
  record::RunRecord saved = record::load(path);
  EXPECT_EQ(saved.status, "complete");
  EXPECT_EQ(saved.probe("network").status, "skipped");
  const auto rows = record::from_table<record::HistogramRow>(saved.probe("prep").table("ranks"));
  ASSERT_EQ(rows.size(), job_world().size());
  for (std::size_t rank = 0; rank < rows.size(); ++rank) EXPECT_EQ(rows[rank].rank, rank);
}

TEST_F(SessionTest, AnEndingMarksOnlyTheProbeThatWasRunning) {
  for (const auto& [status, word] :
       {std::pair(base::ExitStatus::failed, "failed"), {base::ExitStatus::interrupted, "interrupted"}}) {
    record::RunRecord& record = session.record();
    record.probe("done").status = record::probe_status::kPassed;
    record.probe("current").status = record::probe_status::kRunning;
    session.end(base::Error(status, "why"));
    EXPECT_EQ(record.status, word);
    EXPECT_EQ(record.probe("done").status, "passed");
    EXPECT_EQ(record.probe("current").status, word);
    EXPECT_EQ(record.probe("current").reason, "why");
  }
}

TEST_F(SessionTest, ARefusedRequestDestroysNoOldFile) {
  folder.write("out.h5", "precious");
  if (root) session.save_to({path, replace, "--output"});
  session.discard_file();
  EXPECT_EQ(test::read_file(path), "precious");
}

TEST(DeviceChoice, EmulatesWhenAsked) {
  EXPECT_FALSE(choose_device(job_world(), DeviceWish::emulated).cuda);
}

TEST(DeviceChoice, WithoutADriverCudaIsAnErrorAndAutoEmulates) {
  if (device::has_nvidia_hardware()) GTEST_SKIP() << "this node has a GPU";
  EXPECT_FALSE(choose_device(job_world(), DeviceWish::automatic).cuda);
  EXPECT_THAT(test::usage_error([] { return choose_device(job_world(), DeviceWish::cuda); }),
              testing::AllOf(testing::StartsWith("--device cuda: "), testing::EndsWith("--device emulated")));
}

}  // namespace
}  // namespace stallmap::session
