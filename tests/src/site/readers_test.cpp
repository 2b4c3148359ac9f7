#include "site/readers.hpp"

#include <gmock/gmock.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "options/text_file.hpp"
#include "support/errors.hpp"

namespace stallmap::site {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

TEST(Topology, FollowsSlurmsRules) {
  const Topology tree = parse_topology(
      "switchname=a NODES=n[1-2],\\\n  n3 # SwitchName=no\nSwitchName = b \\\n Nodes=\"n3\" "
      "LinkSpeed=9\nSwitchName=top1 Switches=a,b\nSwitchName=top2 Switches=b Nodes=n3",
      "t");
  EXPECT_THAT(tree.totals, FieldsAre(3, 2, 2, 2, "tree"));
  EXPECT_THAT(tree.leaves, ElementsAre(FieldsAre("n1", "a"), FieldsAre("n2", "a"), FieldsAre("n3", "a+b")));
  EXPECT_THAT(parse_topology("BlockName=b1 Nodes=n[1-4]\nBlockSizes=4", "t").totals,
              FieldsAre(4, 1, 0, 1, "block"));
  const std::string yaml =
      "- topology: one\n  flat: true\n- topology: two\n  cluster_default: true\n  tree:\n    switches:\n      "
      "- switch: s\n        nodes: n[1-3]";
  EXPECT_EQ(parse_topology(yaml, "t").totals.nodes, 3);
  EXPECT_EQ(parse_topology(yaml, "t", "one").totals.kind, "flat");
}

TEST(Topology, ErrorsGiveTheLineAndTheCause) {
  for (const auto& [text, message] :
       {std::pair("SwitchName=a Nodes=n\nSwitchName=a Nodes=m", "line 2: a is defined twice"),
        {"SwitchName=a Switches=b", "b below it, which is not defined"},
        {"SwitchName=a Switches=a", "below itself"},
        {"\nSwitchName=a Nodes=n[0-999999999]", "line 2: the host list"},
        {"SwitchName=a Node=n", "'node' is not a key"},
        {"", "no SwitchName"}})
    EXPECT_THAT(test::usage_error([text = text] { return parse_topology(text, "t"); }), HasSubstr(message));
}

TEST(Ibnetdiscover, ReadsAHostsPort) {
  EXPECT_THAT(parse_ibnetdiscover("Ca\t1 \"H-00ab\"\t# \"n1.site mlx5_0\"\n[1](ab) \t\"S-00cd\"[17]\t# lid 1 "
                                  "lmc 0 \"MF0;leaf-1:QM/U1\" lid 2 4xNDR\n",
                                  "d"),
              ElementsAre(FieldsAre("n1", "mlx5_0:1", "ab", "leaf-1", "cd", 17, "4xNDR")));
  EXPECT_EQ(plain_guid("0000:0000:0000:00AB"), "ab");
}

TEST(PublishedFiles, YieldTheirValues) {
  const auto folder = base::environment_variable("STALLMAP_SAMPLES");
  if (!folder) GTEST_SKIP() << "set STALLMAP_SAMPLES to the folder that holds slurm-topology/ ";
  int checked = 0;
  for (const std::string& line :
       base::split(options::read_text_file(*folder + "/SOURCES.tsv", "index"), '\n')) {
    const std::string name = line.substr(0, line.find('\t'));
    const auto text = [&] { return options::read_text_file(*folder + "/" + name, "sample", base::kGiB); };
    std::string expected;
    if (name.starts_with("slurm-topology/") && line.find("distinct") != std::string::npos)
      expected = std::to_string(parse_topology(text(), name).totals.nodes) + " distinct nodes";
    if (name == "ibnetdiscover/large.txt") {
      EXPECT_EQ(parse_ibnetdiscover(text(), name).size(), 582 - 40) << "each switch has an aggregation node";
    }
    EXPECT_THAT(line, HasSubstr(expected));
    checked += expected.empty() ? 0 : 1;
  }
  EXPECT_GT(checked, 10);
}

}  // namespace

}  // namespace stallmap::site
