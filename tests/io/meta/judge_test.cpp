#include <gmock/gmock.h>

#include "io/meta/meta.hpp"
#include "io/meta/rows.hpp"
#include "record/inventory_rows.hpp"
#include "support/judging.hpp"

namespace stallmap::meta {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// From each rank's seconds. Hosts have two ranks.
std::vector<record::Finding> findings_for(const std::vector<double>& seconds) {
  record::RunRecord record;
  record.command = "meta";
  std::vector<record::RankRow> ranks(seconds.size());
  std::vector<MetaRow> rows;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    ranks[rank].host = "n" + std::to_string(rank / 2);
    rows.push_back(
        {.rank = record::whole(rank), .operation = "File creation", .items = 9, .seconds = seconds[rank]});
  }
  record.ranks = record::to_table(ranks);
  record.probe(kMetaProbe).tables["phases"] = record::to_table(rows);
  return test::diagnose(feature(), record).findings;
}

TEST(MetaDiagnosis, NamesTheSlowerOfTwoHostsAndItsSlowRank) {
  const auto findings = findings_for({1, 1, 1, 2});
  ASSERT_EQ(findings.size(), 1);
  EXPECT_THAT(findings[0].hosts, ElementsAre("n1"));
  EXPECT_THAT(findings[0].ranks, ElementsAre(3));
  EXPECT_DOUBLE_EQ(findings[0].figures.at("of_typical_ratio"), 0.5);
}

TEST(MetaDiagnosis, ASmallLossOrAShortRunIsNoFault) {
  EXPECT_THAT(findings_for({1, 1, 1.4, 1.4}), IsEmpty());
  EXPECT_THAT(findings_for({0.1, 0.1, 0.3, 0.3}), IsEmpty());
}

}  // namespace
}  // namespace stallmap::meta
