#include "validate/rail_test.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "base/text.hpp"
#include "validate/judge/flows.hpp"
#include "validate/rounds.hpp"

namespace stallmap::validate {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr double kLink = 50e9;

/// A fabric on paper: flows share each uplink equally, and noise slows each by up to 6%.
struct Model {
  Model(std::size_t count, std::size_t per_leaf, double uplink_in_links, unsigned seed = 0)
      : links(count, {kLink, kLink}), uplinks(count / per_leaf, uplink_in_links * kLink), random(seed) {
    for (std::size_t node = 0; node < count; ++node) {
      leaves.push_back(node / per_leaf);
      nodes.push_back(
          {.host = fmt::format("n{}", node), .nic = "nic", .leaf = fmt::format("leaf{}", leaves.back())});
    }
  }

  std::vector<FlowRow> run(const std::vector<Flow>& flows) {
    std::vector<std::array<double, 2>> crossing(uplinks.size());
    std::set<std::size_t> busy;
    for (const Flow& flow : flows) {
      EXPECT_TRUE(busy.insert(flow.source).second && busy.insert(flow.target).second &&
                  !dead.contains(std::minmax(flow.source, flow.target)));
      if (leaves[flow.source] == leaves[flow.target]) continue;
      ++crossing[leaves[flow.source]][0];
      ++crossing[leaves[flow.target]][1];
    }
    std::vector<FlowRow> rows;
    for (const Flow& flow : flows) {
      const std::size_t from = leaves[flow.source];
      const std::size_t to = leaves[flow.target];
      double rate = std::min({links[flow.source][0], links[flow.target][1],
                              slow_paths.contains({flow.source, flow.target}) ? kLink / 2 : kLink});
      if (from != to) rate = std::min({rate, uplinks[from] / crossing[from][0], uplinks[to] / crossing[to][1]});
      const double noise = 1 + 0.06 * std::pow(std::uniform_real_distribution()(random), 3);
      if (std::string_view(flow.purpose) == purpose::kControl) rate *= control_share;
      if (disturbed > 0 && std::bernoulli_distribution(disturbed)(random)) rate *= 0.8;
      double seconds = flow.bytes / rate * noise;
      if (head_start > 0)
        seconds -= std::min(head_start, seconds / 2) * std::uniform_real_distribution()(random);
      rows.push_back({.round = rounds,
                      .purpose = flow.purpose,
                      .source = nodes[flow.source].host,
                      .target = nodes[flow.target].host,
                      .bytes = std::llround(flow.bytes),
                      .seconds = seconds});
    }
    ++rounds;
    return rows;
  }

  std::vector<std::string> failures(bool seek_paths) {
    Fabric fabric(nodes, link_rules({}));
    test_rail(fabric,
              {[&](const auto& flows) { return run(flows); },
               [&](std::size_t one, std::size_t other) { return dead.contains(std::minmax(one, other)); },
               [&] { return rounds < rounds_allowed; }, [&] { return seek_paths; }});
    coverage =
        static_cast<double>(fabric.pairs().size()) / static_cast<double>(nodes.size() * (nodes.size() - 1));
    std::vector<std::string> found;
    for (const record::Finding& finding : links::locate_faults(fabric)) {
      if (finding.severity == record::Severity::fail)
        found.push_back(fmt::format(
            "{} {} {}", finding.kind,
            finding.hosts.empty() ? finding.switch_name : base::join(finding.hosts, ","), finding.direction));
    }
    return found;
  }

  std::vector<FabricNode> nodes;
  std::vector<std::size_t> leaves;  ///< as really cabled
  std::vector<std::array<double, 2>> links;
  std::vector<double> uplinks;
  std::set<std::pair<std::size_t, std::size_t>> slow_paths;
  std::set<std::pair<std::size_t, std::size_t>> dead;
  std::mt19937 random;
  double head_start = 0;     ///< the most seconds of a flow that buffers hide from its clock
  double control_share = 1;  ///< of their rate, that the controls get
  double disturbed = 0;      ///< the share of flows that lose a fifth of their rate
  std::int64_t rounds = 0;
  std::int64_t rounds_allowed = 10'000;
  double coverage = 0;
};

TEST(RailTest, OversubscriptionIsADesignAndEveryPairIsReached) {
  for (const double uplink : {0.5, 1.0, 2.0, 4.0}) {
    Model model(16, 4, uplink);
    EXPECT_THAT(model.failures(true), IsEmpty()) << uplink;
    EXPECT_EQ(model.coverage, 1);
  }
}

TEST(RailTest, NamesEachOfSeveralFaultsAndNoVictim) {
  Model model(32, 8, 3);
  model.links[5][1] = 0.9 * kLink;
  model.links[6] = {0.3 * kLink, 0.3 * kLink};
  model.uplinks[2] = kLink;
  model.leaves[11] = 3;
  model.slow_paths = {{1, 30}};
  model.dead = {{0, 1}, {4, 5}, {7, 31}};
  EXPECT_THAT(model.failures(true),
              UnorderedElementsAre("slow_link n5 receive", "slow_link n6 both", "slow_uplink leaf2 both",
                                   "miscabled n11 ", "slow_path n1,n30 send"));
}

TEST(RailTest, BehindAVeryNarrowUplinkAMovedCableIsNoSlowLink) {
  Model model(16, 4, 0.5);
  model.leaves[2] = 2;
  EXPECT_THAT(model.failures(true), ElementsAre("miscabled n2 "));
}

TEST(RailTest, AStrayThatFlattersTheUplinksIsStillFound) {
  for (const std::size_t count : {8U, 16U}) {
    Model model(count, 4, 2);
    model.leaves[5] = 0;
    model.links[6][0] = kLink / 2;
    EXPECT_THAT(model.failures(true), UnorderedElementsAre("miscabled n5 ", "slow_link n6 send"));
  }
}

TEST(RailTest, AStrayBehindASlowUplinkGetsNoOtherSwitchBlamed) {
  for (int percent = 30; percent <= 100; ++percent) {
    Model narrow(16, 4, 2, static_cast<unsigned>(percent));
    Model wide(16, 4, 4, static_cast<unsigned>(percent));
    narrow.leaves[6] = wide.leaves[6] = 0;
    narrow.uplinks[0] = wide.uplinks[0] = kLink * percent / 100;
    EXPECT_THAT(narrow.failures(false), UnorderedElementsAre("miscabled n6 ", "slow_uplink leaf0 both"))
        << percent;
    // A wide uplink cannot be filled, so the stray may go unseen or pass for a slow link.
    const std::vector<std::string> found = wide.failures(false);
    EXPECT_THAT(found, testing::Contains("slow_uplink leaf0 both")) << percent;
    EXPECT_THAT(found, testing::Each(testing::ContainsRegex(" (leaf0|n6) "))) << percent;
  }
}

TEST(RailTest, AHalfLeafWithHalfTheUplinksIsADesignAndManySlowPathsAreNot) {
  Model model(32, 8, 4);
  model.nodes.resize(28);
  model.uplinks[3] = 2 * kLink;
  EXPECT_THAT(model.failures(true), IsEmpty());
  for (std::size_t node = 0; node < 10; ++node) model.slow_paths.emplace(node, node + 16);
  EXPECT_THAT(model.failures(true), ElementsAre(testing::StartsWith("uneven_fabric")));
}

TEST(RailTest, TheGoodPartnerOfARetestIsNeverBlamed) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Model model(8, 4, 1, seed);
    model.links[seed % 4] = {0.88 * kLink, 0.88 * kLink};
    model.dead = {{seed % 4, 4}, std::minmax<std::size_t>({seed % 4, (seed + 1) % 4})};
    EXPECT_THAT(model.failures(false), ElementsAre(fmt::format("slow_link n{} both", seed % 4))) << seed;
  }
}

TEST(RailTest, ASmallLossAnotherModelOrNoTimeToRetestFailsNobody) {
  Model slight(8, 4, 4);
  slight.links[3][0] = 0.935 * kLink;
  EXPECT_THAT(slight.failures(true), IsEmpty());
  Model mixed(12, 4, 4);
  for (const std::size_t node : {1U, 6U, 11U})
    std::tie(mixed.nodes[node].model, mixed.links[node]) = std::pair("older", std::array{kLink / 2, kLink / 2});
  EXPECT_THAT(mixed.failures(true), IsEmpty());
  Model hurried(8, 8, 8);
  hurried.links[3][0] = kLink / 2;
  hurried.rounds_allowed = 14;
  EXPECT_THAT(hurried.failures(true), IsEmpty());
}

TEST(RailTest, ShortFlowsThatBuffersFlatterFailNoSoundLink) {
  std::size_t found = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    Model sound(3, 3, 3, seed);
    Model faulty(3, 3, 3, seed);
    sound.head_start = faulty.head_start = 0.2 * RailTester::kSeconds;
    faulty.links[1][1] = 0.8 * kLink;
    EXPECT_THAT(sound.failures(false), IsEmpty()) << seed;
    const std::vector<std::string> named = faulty.failures(false);
    EXPECT_THAT(named, testing::Each("slow_link n1 receive")) << seed;
    found += named.size();
  }
  // The flattery is as large as the fault, and now and then hides it.
  EXPECT_GE(found, 295);
}

TEST(RailTest, AmongAFewNodesTheSlowOnesPartnersAreNotBlamed) {
  for (const std::size_t count : {3U, 4U, 5U}) {
    std::size_t found = 0;
    for (unsigned seed = 0; seed < 900; ++seed) {
      Model model(count, count, 8, seed);
      model.disturbed = 0.05;
      const std::size_t slow = seed / 3 % count;
      const std::size_t ways = seed % 3;
      for (const std::size_t way : {kSends, kReceives}) {
        if (ways == way || ways == 2) model.links[slow].at(way) = (0.3 + 0.05 * (seed % 11)) * kLink;
      }
      const std::vector<std::string> named = model.failures(false);
      EXPECT_THAT(named, testing::Each(fmt::format("slow_link n{} {}", slow,
                                                   std::array{"send", "receive", "both"}.at(ways))))
          << count << " nodes, seed " << seed;
      found += named.size();
    }
    EXPECT_GE(found, 895) << count;
  }
}

TEST(RailTest, ASlowNodeAmongThreeDoesNotShortenTheOthersFlows) {
  for (unsigned seed = 0; seed < 900; ++seed) {
    Model model(3, 3, 3, seed);
    model.head_start = 0.2 * RailTester::kSeconds;
    model.links[seed % 3][0] = kLink / 2;
    EXPECT_THAT(model.failures(false), ElementsAre(fmt::format("slow_link n{} send", seed % 3))) << seed;
  }
}

TEST(RailTest, RetestsWithASlowPartnerSayNothingOfALink) {
  Fabric fabric(Model(3, 3, 3).nodes, link_rules({}));
  const auto add = [&](std::size_t source, std::size_t target, bool alone) {
    fabric.add({.source = source,
                .target = target,
                .bytes_per_s = kLink * (source == 0 ? 0.54 : 1),
                .alone = alone,
                .length = alone ? links::Timing::Length::longer : links::Timing::Length::usual});
  };
  for (std::size_t node = 0; node < 3; ++node) {
    add(node, (node + 1) % 3, false);
    add((node + 1) % 3, node, false);
  }
  for (int turn = 0; turn < kRetests; ++turn) add(0, 1, true);
  add(2, 1, true);
  add(1, 2, true);
  fabric.settle();
  const std::vector<record::Finding> findings = links::locate_faults(fabric);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_THAT(findings[0].hosts, ElementsAre("n0"));
  EXPECT_EQ(findings[0].severity, record::Severity::fail);
}

TEST(RailTest, ControlsThatAreHeldBackExcuseNoSlowLink) {
  Model model(8, 8, 8);
  model.links[1][1] = 0.85 * kLink;
  model.links[2][0] = 0.5 * kLink;
  model.control_share = 0.4;
  EXPECT_THAT(model.failures(false), ElementsAre("slow_link n1 receive", "slow_link n2 send"));
}

TEST(RailTest, UntouchedNodesSetTheStandardForATouchedMajority) {
  Model model(12, 4, 4);
  for (std::size_t node = 0; node < 8; ++node)
    std::tie(model.nodes[node].changed, model.links[node][0]) = std::pair(true, 0.8 * kLink);
  EXPECT_EQ(model.failures(false).size(), 8);
}

TEST(RailTest, HalfTheNodesOfALeafCanBeSlowInBothDirections) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Model model(8, 8, 8, seed);
    std::vector<std::size_t> order{0, 1, 2, 3, 4, 5, 6, 7};
    if (seed > 1) std::shuffle(order.begin(), order.end(), model.random);
    // More than half are found only where they are known to have been touched.
    const std::size_t slow = seed % 2 == 0 ? 4 : 6;
    for (const std::size_t node : std::span(order).last(slow))
      std::tie(model.nodes[node].changed, model.links[node]) =
          std::pair(slow > 4, std::array{kLink / 2, kLink / 2});
    EXPECT_EQ(model.failures(true).size(), slow) << seed;
  }
}

TEST(RailTest, FourThousandNodesOnEightRailsTakeNoMoreRoundsThanAFewDozen) {
  const auto rounds_for = [](std::size_t count, unsigned rail) {
    Model model(count, 32, 8, rail);
    const std::size_t slow = 3 + 5 * rail;
    model.links[slow][rail % 2] = 0.9 * kLink;
    model.leaves[40] = 2;
    model.uplinks[3] = 3 * kLink;
    EXPECT_THAT(model.failures(false),
                UnorderedElementsAre(fmt::format("slow_link n{} {}", slow, rail % 2 == 0 ? "send" : "receive"),
                                     "miscabled n40 ", "slow_uplink leaf3 both"));
    return model.rounds;
  };
  const std::int64_t few = rounds_for(128, 0);
  // log 4096 / log 128
  for (unsigned rail = 0; rail < 8; ++rail) EXPECT_LE(rounds_for(4096, rail), few * 12 / 7);
}

}  // namespace

}  // namespace stallmap::validate
