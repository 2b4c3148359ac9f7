#include "run/trials.hpp"

#include <gtest/gtest.h>

#include <set>

namespace stallmap::run {
namespace {

TEST(LinkPartners, AreMutualAndEveryNodeHasTwo) {
  for (int nodes = 3; nodes < 20; ++nodes) {
    for (int node = 0; node < nodes; ++node) {
      std::set<int> partners;
      for (int round = 0; round < kLinkRounds; ++round) {
        const int partner = link_partner(round, node, nodes);
        if (partner < 0) continue;
        EXPECT_EQ(link_partner(round, partner, nodes), node);
        partners.insert(partner);
      }
      EXPECT_GE(partners.size(), 2U) << node << " of " << nodes;
      EXPECT_FALSE(partners.contains(node));
    }
  }
}

}  // namespace
}  // namespace stallmap::run
