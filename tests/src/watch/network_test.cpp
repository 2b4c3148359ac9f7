#include "watch/judge/network.hpp"

#include <gmock/gmock.h>

#include "watch/rows.hpp"

namespace stallmap::watch {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// 30 MB in 5 s. `busy` and `queued` are shares of that time.
FlowRow flow(std::size_t source, std::size_t target, double busy, double queued, std::int64_t readings = 250) {
  return {.source = "node" + std::to_string(source),
          .target = "node" + std::to_string(target),
          .seconds = 5,
          .bytes = 30e6,
          .busy_seconds = 5 * busy,
          .queued_seconds = 5 * queued,
          .readings = readings};
}

/// In which node0 sends to node1, that to the next, and the last to node0.
std::vector<FlowRow> ring(const std::vector<double>& busy, const std::vector<double>& queued,
                          std::int64_t readings = 250) {
  std::vector<FlowRow> flows;
  flows.reserve(busy.size());
  for (std::size_t at = 0; at < busy.size(); ++at)
    flows.push_back(flow(at, (at + 1) % busy.size(), busy.at(at), queued.at(at), readings));
  return flows;
}

/// `waits` has the share of a step for which each rank waits in collectives.
std::vector<std::string> blamed(const std::vector<FlowRow>& flows,
                                const std::vector<double>& waits = {0.4, 0.42, 0.45}) {
  record::RunRecord record;
  record.probe(kJobProbe).tables["flows"] = record::to_table(flows);
  attribution::Timeline timeline;
  for (const double wait : waits) timeline.steps.push_back({{.step_seconds = 1, .reduce_wait_seconds = wait}});
  std::vector<std::string> hosts;
  for (const record::Finding& finding : slow_links(record, timeline))
    hosts.insert(hosts.end(), finding.hosts.begin(), finding.hosts.end());
  return hosts;
}

TEST(JobsOwnTraffic, AHostWhoseFlowsBothQueueIsNamed) {
  EXPECT_THAT(blamed(ring({0.55, 0.04, 0.6}, {0.5, 0.05, 0.55})), ElementsAre("node0"));
  EXPECT_THAT(blamed(ring({0.55, 0, 0.6}, {0.5, 0, 0.55})), ElementsAre("node0"));
}

TEST(JobsOwnTraffic, LateAcknowledgementsOnOtherLinksDoNotHideIt) {
  EXPECT_THAT(blamed(ring({0.51, 0.42, 0.37, 0.45}, {0.27, 0.05, 0.05, 0.26})), ElementsAre("node0"));
}

TEST(JobsOwnTraffic, LateAcknowledgementsBlameNoLink) {
  EXPECT_THAT(blamed(ring({0.55, 0.04, 0.6}, {0.05, 0.05, 0.05})), IsEmpty());
}

TEST(JobsOwnTraffic, AQueueThatWaitsForTheReceiverBlamesNoLink) {
  EXPECT_THAT(blamed(ring({0.05, 0.05, 0.05}, {0.5, 0.05, 0.55})), IsEmpty());
}

TEST(JobsOwnTraffic, ANetworkThatIsSlowEverywhereBlamesNoHost) {
  EXPECT_THAT(blamed(ring({0.32, 0.33, 0.32}, {0.31, 0.25, 0.33})), IsEmpty());
}

TEST(JobsOwnTraffic, OneSlowFlowBlamesNeitherEnd) {
  EXPECT_THAT(blamed(ring({0.55, 0.42, 0.37, 0.45}, {0.5, 0.05, 0.05, 0.05})), IsEmpty());
}

TEST(JobsOwnTraffic, ALinkThatIsMostlyIdleIsNotBlamed) {
  EXPECT_THAT(blamed(ring({0.1, 0.01, 0.1}, {0.1, 0.01, 0.1})), IsEmpty());
}

TEST(JobsOwnTraffic, ASlowHostsNeighbourIsNotBlamedForAFewReadings) {
  EXPECT_THAT(blamed(ring({0.5, 0.3, 0.3, 0.3, 0.3, 0.5}, {0.5, 0.02, 0, 0, 0, 0.5})), ElementsAre("node0"));
}

TEST(JobsOwnTraffic, OneFlowThatSeemsFastDoesNotMakeTheRestSlow) {
  EXPECT_THAT(blamed(ring({0.12, 0.36, 0.45, 0.34}, {0.07, 0.33, 0.44, 0.36})), IsEmpty());
  EXPECT_THAT(blamed(ring({0.23, 0.59, 0.62, 0.6}, {0.2, 0.45, 0.6, 0.61})), IsEmpty());
}

TEST(JobsOwnTraffic, FastFlowsThatDifferDoNotHideASlowHost) {
  EXPECT_THAT(blamed(ring({0.71, 0.02, 0.12, 0.68}, {0.71, 0.02, 0.06, 0.67})), ElementsAre("node0"));
}

TEST(JobsOwnTraffic, NoLinkIsBlamedWhereSomethingElseSetsThePace) {
  const std::vector<FlowRow> flows = ring({0.3, 0.05, 0.3}, {0.3, 0.05, 0.3});
  EXPECT_THAT(blamed(flows), ElementsAre("node0"));
  EXPECT_THAT(blamed(flows, {0.6, 0.35, 0.6}), IsEmpty());
  EXPECT_THAT(blamed(flows, {0.04, 0.04, 0.04}), IsEmpty());
}

TEST(JobsOwnTraffic, AHostThatSendsToManyAtOnceIsNotSlow) {
  std::vector<FlowRow> flows;
  for (std::size_t at = 1; at <= 4; ++at) {
    flows.push_back(flow(0, at, 0.4, 0.4));
    flows.push_back(flow(at, at % 4 + 1, 0.1, 0.1));
  }
  EXPECT_THAT(blamed(flows), IsEmpty());
  for (FlowRow& row : flows) {
    if (row.source != "node0") row.busy_seconds /= 5;
  }
  EXPECT_THAT(blamed(flows), ElementsAre("node0"));
}

TEST(JobsOwnTraffic, FewReadingsBlameNobody) {
  EXPECT_THAT(blamed(ring({0.55, 0.04, 0.6}, {0.5, 0.05, 0.55}, 20)), IsEmpty());
}

}  // namespace
}  // namespace stallmap::watch
