#include "watch/judge/network.hpp"

#include <gmock/gmock.h>

#include "watch/rows.hpp"

namespace stallmap::watch {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// A ring in which node0 sends to node1, that to node2, and that to node0. Each flow is 30 MB in 3 s.
std::vector<std::string> blamed(const std::array<double, 3>& delivery_rates,
                                const std::array<double, 3>& busy) {
  std::vector<FlowRow> flows;
  flows.reserve(3);
  for (std::size_t at = 0; at < 3; ++at) {
    flows.push_back({.source = "node" + std::to_string(at),
                     .target = "node" + std::to_string((at + 1) % 3),
                     .seconds = 3,
                     .bytes = 30e6,
                     .busy_seconds = busy.at(at),
                     .bytes_per_s = delivery_rates.at(at),
                     .readings = 3});
  }
  record::RunRecord record;
  record.probe(kJobProbe).tables["flows"] = record::to_table(flows);
  std::vector<std::string> hosts;
  for (const record::Finding& finding : slow_links(record))
    hosts.insert(hosts.end(), finding.hosts.begin(), finding.hosts.end());
  return hosts;
}

TEST(JobsOwnTraffic, AHostThatIsSlowByBothMeasuresIsNamed) {
  EXPECT_THAT(blamed({25e6, 120e6, 25e6}, {1.3, 0.25, 1.3}), ElementsAre("node0"));
  EXPECT_THAT(blamed({25e6, 12e9, 25e6}, {1.3, 0, 1.3}), ElementsAre("node0"));
}

TEST(JobsOwnTraffic, ABurstBetweenTwoHostsDoesNotBlameTheThird) {
  EXPECT_THAT(blamed({25e6, 120e6, 25e6}, {1.3, 1.3, 1.3}), IsEmpty());
}

TEST(JobsOwnTraffic, LateAcknowledgementsBlameNoLink) {
  EXPECT_THAT(blamed({120e6, 120e6, 120e6}, {1.3, 0.25, 1.3}), IsEmpty());
}

}  // namespace
}  // namespace stallmap::watch
