#include <gmock/gmock.h>

#include "prep/prep.hpp"
#include "prep/rows.hpp"
#include "record/inventory_rows.hpp"
#include "stages/rows.hpp"
#include "support/judging.hpp"

namespace stallmap::prep {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Each rank's CPU seconds for a hundred samples, on one thread and on two. Hosts have two ranks.
std::vector<record::Finding> slow_cpus(const std::vector<double>& alone, const std::vector<double>& loaded) {
  record::RunRecord record;
  record.command = "prep";
  record.settings = {{"batch_size", 1.0}, {"step_seconds", 1.0}};
  std::vector<record::RankRow> ranks(alone.size());
  std::vector<stages::PrepRow> rows;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    ranks[rank].host = "n" + std::to_string(rank / 2);
    for (const int threads : {1, 2}) {
      stages::PrepRow& row = rows.emplace_back();
      row.rank = record::whole(rank);
      row.threads = threads;
      row.samples = 100;
      row.seconds = row.cpu_seconds = (threads == 1 ? alone : loaded)[rank];
    }
  }
  record.ranks = record::to_table(ranks);
  record.probe(kPrepSweepProbe).tables["ranks"] = record::to_table(rows);
  return test::diagnose(feature(), record).findings;
}

TEST(PrepDiagnosis, AHostThatIsSlowOnlyUnderLoadIsNotNamed) {
  EXPECT_THAT(slow_cpus({1, 1, 1, 1}, {1, 1, 2, 2}), IsEmpty());
}

TEST(PrepDiagnosis, TheRanksAndTheFigureAreThoseOfTheNamedHost) {
  const auto findings = slow_cpus({1, 1, 1, 1, 1, 2, 1, 1}, {1, 1, 1, 1, 1, 2, 4, 4});
  ASSERT_EQ(findings.size(), 1);
  EXPECT_THAT(findings[0].hosts, ElementsAre("n2"));
  EXPECT_THAT(findings[0].ranks, ElementsAre(5));
  EXPECT_DOUBLE_EQ(findings[0].figures.at("of_typical_ratio"), 0.5);
}

}  // namespace
}  // namespace stallmap::prep
