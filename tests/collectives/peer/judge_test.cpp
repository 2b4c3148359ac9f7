#include <gmock/gmock.h>

#include "collectives/peer/peer.hpp"
#include "collectives/peer/synthetic_copies.hpp"
#include "support/judging.hpp"

namespace stallmap::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

SyntheticPeers::PairRate slow_gpu(int gpu, double rate = 190) {
  return [=](int from, int to) { return from == gpu || to == gpu ? rate : 390; };
}

SyntheticPeers::PairRate slow_pair(int first, int second, double rate = 190) {
  return [=](int from, int to) {
    return std::min(from, to) == first && std::max(from, to) == second ? rate : 390;
  };
}

std::vector<std::string> findings_of(int nodes, int gpus, const SyntheticPeers::PairRate& rate) {
  SyntheticPeers peers(nodes, gpus);
  peers.add_pairs(rate);
  return peers.findings();
}

void cut(peer::PeerPathRow& path, const char* link = "PCIe") {
  path = {path.gpu, path.peer, "staged", link, "no_peer_access"};
}

TEST(PeerDiagnosis, ClearsOnlyWhatItCompared) {
  SyntheticPeers eight(1, 8);
  eight.add_pairs(slow_gpu(-1));
  eight.add_host([](int) { return 55; });
  EXPECT_THAT(eight.findings(), IsEmpty());
  EXPECT_THAT(eight.diagnose().headline, HasSubstr("28 pairs of GPUs and 8 links to the host none is slow"));

  SyntheticPeers one(1, 1);
  one.add_host([](int) { return 55; });
  EXPECT_THAT(one.diagnose().headline, HasSubstr("No link had another"));

  eight.record.status = record::run_status::kFailed;
  EXPECT_THAT(eight.diagnose().headline, HasSubstr("no link is cleared"));
}

TEST(PeerDiagnosis, NamesTheGpuWhenAllItsPairsAreSlow) {
  for (const int gpus : {3, 4, 8})
    EXPECT_THAT(findings_of(1, gpus, slow_gpu(2)), ElementsAre("fail slow_gpu n0 GPU-2 both"));
  EXPECT_THAT(findings_of(20, 8, slow_gpu(43)), ElementsAre("fail slow_gpu n5 GPU-43 both"));
  EXPECT_THAT(
      findings_of(1, 8,
                  [](int from, int to) { return std::min(slow_gpu(1)(from, to), slow_gpu(6)(from, to)); }),
      ElementsAre("fail slow_gpu n0 GPU-1 both", "fail slow_gpu n0 GPU-6 both"));
}

TEST(PeerDiagnosis, NamesThePairOtherwise) {
  for (const int gpus : {3, 4, 8})
    EXPECT_THAT(findings_of(1, gpus, slow_pair(0, 2)), ElementsAre("fail slow_path n0 GPU-0,GPU-2 both"));
  EXPECT_THAT(findings_of(2, 2, slow_gpu(3)), ElementsAre("fail slow_path n1 GPU-2,GPU-3 both"));
}

TEST(PeerDiagnosis, GivesTheDirectionOfTheData) {
  EXPECT_THAT(findings_of(1, 4, [](int, int to) { return to == 1 ? 100 : 390; }),
              ElementsAre("fail slow_gpu n0 GPU-1 receive"));
  for (const int gpus : {2, 4}) {
    EXPECT_THAT(findings_of(1, gpus, [](int from, int to) { return from == 1 && to == 0 ? 100 : 390; }),
                ElementsAre("fail slow_path n0 GPU-1,GPU-0 send"));
  }
}

TEST(PeerDiagnosis, NamesTheNodeWhenAllItsGpusAreSlow) {
  for (const int gpus : {4, 8}) {
    EXPECT_THAT(findings_of(2, gpus, [=](int from, int) { return from >= gpus ? 190 : 390; }),
                ElementsAre("fail slow_link n1"));
  }
}

TEST(PeerDiagnosis, AHighOutlierIsNoFault) {
  for (const int gpus : {4, 8}) {
    EXPECT_THAT(findings_of(1, gpus, slow_gpu(1, 600)), IsEmpty());
    EXPECT_THAT(findings_of(1, gpus, slow_pair(0, 1, 600)), IsEmpty());
  }
  SyntheticPeers peers(1, 3);
  peers.add_host([](int gpu) { return gpu == 1 ? 55 : 35; });
  EXPECT_THAT(peers.findings(), IsEmpty());
}

TEST(PeerDiagnosis, JudgesEachClassAndModelApart) {
  SyntheticPeers mesh(1, 4);
  for (peer::PeerPathRow& path : mesh.paths) path.link = path.gpu + path.peer == 3 ? "NV1" : "NV2";
  SyntheticPeers faulty = mesh;
  mesh.add_pairs([](int from, int to) { return from + to == 3 ? 24 : 48; });
  EXPECT_THAT(mesh.findings(), IsEmpty());
  faulty.add_pairs([](int from, int to) { return from + to == 3 || from + to == 1 ? 24 : 48; });
  EXPECT_THAT(faulty.findings(), ElementsAre("fail slow_path n0 GPU-0,GPU-1 both"));

  SyntheticPeers mixed(3, 4);
  for (peer::PeerGpuRow& gpu : mixed.gpus) gpu.name = gpu.host == "n0" ? "A100" : "H100";
  mixed.add_pairs([](int from, int) { return from < 4 ? 270 : 390; });
  mixed.add_host([](int gpu) { return gpu < 4 ? 25 : 55; });
  EXPECT_THAT(mixed.findings(), IsEmpty());
}

TEST(PeerDiagnosis, NamesAGpuOnTheFabricAndNotItsVictims) {
  SyntheticPeers peers(3, 2);
  for (int gpu = 0; gpu < 6; ++gpu) {
    for (int peer = 0; peer < 6; ++peer) {
      if (gpu / 2 != peer / 2) peers.paths.push_back({gpu, peer, "fabric", peer::peer_word::kMultiNode});
    }
  }
  SyntheticPeers pair = peers;
  peers.add_pairs(slow_gpu(3));
  EXPECT_THAT(peers.findings(), ElementsAre("fail slow_gpu n1 GPU-3 both"));
  pair.add_pairs(slow_pair(1, 4));
  EXPECT_THAT(pair.findings(), ElementsAre("fail slow_path n0 n2 GPU-1,GPU-4 both"));
}

TEST(PeerDiagnosis, ADisturbanceIsNoFailure) {
  SyntheticPeers one_test(1, 4);
  one_test.add_pairs(slow_gpu(-1));
  one_test.add_pairs({"bandwidth", "write", "kernel", "gpu", "alone"}, slow_pair(0, 1));
  EXPECT_THAT(one_test.findings(), ElementsAre("warn slow_path n0 GPU-0,GPU-1 both"));

  SyntheticPeers some_samples(1, 4);
  some_samples.add_pairs(slow_gpu(1));
  for (peer::CopyRow& row : some_samples.copies["pairs"]) row.least_seconds = 1 / 390.0;
  EXPECT_THAT(some_samples.findings(), IsEmpty());

  SyntheticPeers one_pass(1, 4);
  one_pass.add_host([](int) { return 55; });
  one_pass.add_host([](int gpu) { return gpu == 1 ? 20 : 55; });
  EXPECT_THAT(one_pass.findings(), IsEmpty());
}

TEST(PeerDiagnosis, OnlyWarnsWhereTheClassIsInDoubt) {
  const auto with_link = [](const char* link, const SyntheticPeers::PairRate& rate) {
    SyntheticPeers peers(1, 8);
    for (peer::PeerPathRow& path : peers.paths) path.link = link;
    peers.add_pairs(rate);
    return peers.findings();
  };
  EXPECT_THAT(with_link("PCIe", slow_gpu(1)), ElementsAre("warn slow_gpu n0 GPU-1 both"));
  EXPECT_THAT(with_link("unknown", slow_pair(0, 1)),
              ElementsAre("warn slow_path n0 GPU-0,GPU-1 both", "info link_unknown n0"));
  EXPECT_THAT(with_link("unknown", [](int from, int to) { return from + to == 7 ? 24 : 48; }),
              ElementsAre("info link_unknown n0"));
}

TEST(PeerDiagnosis, RanksOnOneGpuAreNotEachOthersPeers) {
  SyntheticPeers peers(1, 2);
  peers.gpus[1].uuid = peers.gpus[0].uuid;
  peers.add_pairs([](int from, int) { return from == 0 ? 1000 : 100; });
  peers.add_host([](int gpu) { return gpu == 0 ? 55 : 20; });
  EXPECT_THAT(peers.findings(), IsEmpty());
}

TEST(PeerDiagnosis, NamesASlowWayToTheHost) {
  SyntheticPeers peers(1, 2);
  peers.add_host([](int gpu) { return gpu == 1 ? 27 : 55; });
  EXPECT_THAT(peers.findings(), ElementsAre("fail slow_link n0 GPU-1 both"));
  peers.gpus[1].numa_node = 1;
  EXPECT_THAT(peers.findings(), ElementsAre("warn far_memory n0"));
  peers.gpus[0].numa_node = peers.gpus[1].numa_node = -1;
  EXPECT_THAT(peers.findings(), ElementsAre("warn slow_link n0 GPU-1 both"));
}

TEST(PeerDiagnosis, SetsHostCopiesAgainstTheSlot) {
  SyntheticPeers peers(1, 2);
  for (peer::PeerGpuRow& gpu : peers.gpus) gpu.max_pcie_generation = 5;
  peers.gpus[0].max_pcie_width = 16;
  peers.gpus[1].max_pcie_width = 8;
  peers.add_host([](int) { return 27; });
  EXPECT_THAT(peers.findings(), ElementsAre("warn under_pcie_rate n0 GPU-0", "info narrow_slot n0 GPU-1"));
}

TEST(PeerDiagnosis, WarnsOfANodeThatIsSlowOnlyUnderFullLoad) {
  SyntheticPeers peers(3, 4);
  peers.add_host([](int) { return 55; });
  peers.add_host("at_once", {"bandwidth", "read", "copy_engine", "pinned", "all_at_once"},
                 [](int gpu) { return gpu / 4 == 1 ? 20 : 45; });
  EXPECT_THAT(peers.findings(), ElementsAre("warn slow_link n1"));
  EXPECT_DOUBLE_EQ(
      record::from_table<peer::CopyRateRow>(peers.diagnose().tables.at("totals")).at(1).bytes_per_s, 80e9);
}

TEST(PeerDiagnosis, WeighsMissingPeerAccessByWhatTheNodeShouldHave) {
  const auto without = [](const char* link, const std::function<bool(std::int64_t, std::int64_t)>& missing) {
    SyntheticPeers peers(2, 4);
    for (peer::PeerPathRow& path : peers.paths) {
      if (missing(path.gpu, path.peer)) cut(path, link);
    }
    peers.add_pairs([&](int from, int to) { return missing(from, to) ? 9 : 390; });
    return peers.findings();
  };
  EXPECT_THAT(without("PCIe", [](auto a, auto b) { return a / 2 != b / 2; }),
              ElementsAre("info no_peer_access n0 n1"));
  EXPECT_THAT(without("PCIe", [](auto, auto) { return true; }), ElementsAre("warn no_peer_access n0 n1"));
  EXPECT_THAT(without("PCIe", [](auto a, auto b) { return a == 5 || b == 5; }),
              ElementsAre("warn no_peer_access n1 GPU-5"));
  EXPECT_THAT(without("NVSwitch", [](auto a, auto b) { return a + b == 1; }),
              ElementsAre("fail no_peer_access n0 GPU-0,GPU-1"));
}

TEST(PeerDiagnosis, SeesOneNvlinkDownThoughTheRateHardlyFalls) {
  SyntheticPeers peers(1, 4);
  for (peer::PeerGpuRow& gpu : peers.gpus) {
    gpu.nvlinks_up = gpu.gpu == 2 ? 17 : 18;
    gpu.nvlink_ends = "switch";
  }
  peers.add_pairs(slow_gpu(2, 368));
  EXPECT_THAT(peers.findings(), ElementsAre("fail nvlink_down n0 GPU-2"));
}

TEST(PeerDiagnosis, SaysWhenTimeRanOut) {
  SyntheticPeers peers(1, 4);
  peers.add_pairs(slow_gpu(-1));
  peers.record.probe("pairs").parameters = {{"rounds", 10.0}, {"rounds_planned", 96.0}};
  EXPECT_THAT(peers.findings(), ElementsAre("warn incomplete"));
  EXPECT_THAT(peers.diagnose().headline, HasSubstr("--time ran out"));
}

}  // namespace
}  // namespace stallmap::test
