#include "world/failure.hpp"

#include <gmock/gmock.h>

namespace stallmap::world {
namespace {

using base::ExitStatus;
using Kind = Report::Kind;
using testing::Pair;

std::pair<ExitStatus, std::string> explain(const std::map<int, Report>& reports,
                                           const std::vector<std::string>& hosts = {"gpu1", "gpu1", "gpu2",
                                                                                    "gpu2"}) {
  const JobError error = explain_failure(reports, hosts, "reading", base::Seconds(60));
  return {error.status(), error.what()};
}

Report error(const std::string& text, ExitStatus status = ExitStatus::failed) {
  return {Kind::error, status, text};
}

Report waiting() {
  return {Kind::stuck_on_peers, ExitStatus::failed, "the all-reduce"};
}

TEST(Failure, NamesAHostAndItsRanksOnlyIfSomeAreHealthy) {
  EXPECT_THAT(explain({{0, {}}, {1, {}}, {2, error("bad")}, {3, error("bad")}}),
              Pair(ExitStatus::failed, "gpu2: bad"));
  EXPECT_THAT(explain({{0, {}}, {1, error("bad")}, {2, error("bad")}, {3, {}}}),
              Pair(ExitStatus::failed, "gpu[1-2] (ranks 1-2): bad"));
}

TEST(Failure, AMistakeThatEveryRankFindsNamesNoHost) {
  const Report typo = error("typo", ExitStatus::usage);
  EXPECT_THAT(explain({{0, typo}, {1, typo}, {2, typo}, {3, typo}}), Pair(ExitStatus::usage, "typo"));
  EXPECT_THAT(explain({{0, {}}, {1, {}}, {2, typo}, {3, typo}}), Pair(ExitStatus::usage, "gpu2: typo"));
}

TEST(Failure, TheWorstStatusWinsAndLongListsAreCut) {
  EXPECT_THAT(explain({{0, error("a", ExitStatus::usage)}, {1, error("b")}, {2, error("c")}, {3, error("d")}},
                      {"w", "x", "y", "z"}),
              Pair(ExitStatus::failed, "w: a\nx: b\ny: c\nand 1 other error"));
}

TEST(Failure, ASignalOutranksTheErrorsThatItCauses) {
  EXPECT_THAT(
      explain({{0, error("bad")}, {2, {Kind::signal, ExitStatus::interrupted, "SIGTERM"}}}),
      Pair(ExitStatus::interrupted, "stopped by SIGTERM while reading; it came first to gpu2 (rank 2)"));
  EXPECT_EQ(explain({{0, {Kind::signal, ExitStatus::interrupted, "SIGTERM"}}}, {"a"}).second,
            "stopped by SIGTERM while reading");
}

TEST(Failure, ANodeThatHearsNoOtherDoesNotBlameThem) {
  EXPECT_THAT(explain({{0, waiting()}}, {"a", "b", "c"}).second, testing::StartsWith("a: seems cut off"));
  EXPECT_THAT(explain({{0, waiting()}}, {"a", "b"}).second,
              testing::StartsWith("b: stopped answering, or a is cut off"));
}

TEST(Failure, AHangNamesTheAbsentAndNotThoseWhoWaited) {
  EXPECT_THAT(explain({{0, waiting()}, {1, waiting()}, {3, waiting()}}),
              Pair(ExitStatus::failed, "gpu2 (rank 2): stopped answering while reading (--timeout is 60 s)"));
  EXPECT_THAT(explain({{0, waiting()}}, {"", ""}).second, testing::StartsWith("rank 1: stopped answering"));
}

TEST(Failure, AHangNamesTheRankThatIsStuckOnItsOwn) {
  const Report stuck{Kind::stuck_locally, ExitStatus::failed, "a read"};
  EXPECT_THAT(explain({{0, waiting()}, {1, stuck}}, {"a", "b"}).second,
              testing::StartsWith("b: timed out waiting for a read while reading"));
}

TEST(Failure, AHangWithEveryonePresentBlamesNoHost) {
  EXPECT_THAT(explain({{0, waiting()}, {1, {}}}, {"a", "b"}).second,
              testing::StartsWith("every rank answers, but they timed out waiting for the all-reduce"));
}

}  // namespace
}  // namespace stallmap::world
