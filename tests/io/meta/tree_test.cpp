#include "io/meta/tree.hpp"

#include <gtest/gtest.h>

namespace stallmap::meta {
namespace {

TEST(MetaTree, NamesAreMdtests) {
  const MetaTree tree({.folder = "d", .items = 15, .depth = 2, .branching = 2}, 1);
  EXPECT_EQ(std::pair(tree.folders(), tree.items()), std::pair(7UL, 14UL));
  EXPECT_EQ(tree.item(true, 3, 11),
            "d/test-dir.1-0/mdtest_tree.0/mdtest_tree.2/mdtest_tree.5/file.mdtest.3.11");
  EXPECT_EQ(MetaTree({.items = 15, .depth = 2, .branching = 2, .leaves_only = true}, 0).items(), 12);
}

}  // namespace
}  // namespace stallmap::meta
