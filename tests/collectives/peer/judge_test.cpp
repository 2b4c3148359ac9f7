#include <gmock/gmock.h>

#include "collectives/peer/peer.hpp"
#include "collectives/peer/synthetic_copies.hpp"
#include "support/judging.hpp"

namespace stallmap::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

SyntheticCopies::PairRate slow_gpu(int gpu, double rate = 190) {
  return [=](int from, int to) { return from == gpu || to == gpu ? rate : 390; };
}

SyntheticCopies::PairRate slow_pair(int first, int second, double rate = 190) {
  return [=](int from, int to) {
    return std::min(from, to) == first && std::max(from, to) == second ? rate : 390;
  };
}

std::vector<std::string> findings_of(int nodes, int gpus, const SyntheticCopies::PairRate& rate) {
  SyntheticCopies job(nodes, gpus);
  job.add_pairs(rate);
  return job.findings();
}

void cut(peer::PeerPathRow& path, const char* link = "PCIe") {
  path = {.gpu = path.gpu, .peer = path.peer, .path = "staged", .link = link, .obstacle = "no_peer_access"};
}

TEST(PeerDiagnosis, ClearsOnlyWhatItCompared) {
  SyntheticCopies eight(1, 8);
  eight.add_pairs(slow_gpu(-1));
  eight.add_host([](int) { return 55; });
  EXPECT_THAT(eight.findings(), IsEmpty());
  EXPECT_THAT(eight.diagnose().headline, HasSubstr("28 pairs of GPUs and 8 links to the host, none is slower"));

  SyntheticCopies one(1, 1);
  one.add_host([](int) { return 55; });
  EXPECT_THAT(one.diagnose().headline, HasSubstr("No link had another"));

  eight.record.status = record::run_status::kFailed;
  EXPECT_THAT(eight.diagnose().headline, HasSubstr("no link has passed"));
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

TEST(PeerDiagnosis, GivesTheCulpritsAndTheRatesAsData) {
  SyntheticCopies gpu(1, 4);
  SyntheticCopies pair = gpu;
  gpu.add_pairs(slow_gpu(2, 195));
  const record::Finding of_gpu = gpu.diagnose().findings.at(0);
  EXPECT_EQ(of_gpu.part, record::Part::gpu_link);
  EXPECT_EQ(of_gpu.scope, record::Scope::device);
  EXPECT_THAT(of_gpu.ranks, ElementsAre(2));
  EXPECT_DOUBLE_EQ(of_gpu.figures.at("typical_bytes_per_s"), 390e9);
  EXPECT_DOUBLE_EQ(of_gpu.figures.at("of_typical_ratio"), 0.5);

  pair.add_pairs(slow_pair(1, 3));
  const record::Finding of_pair = pair.diagnose().findings.at(0);
  EXPECT_EQ(of_pair.scope, record::Scope::pair);
  EXPECT_THAT(of_pair.ranks, ElementsAre(1, 3));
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
  EXPECT_THAT(findings_of(1, 3, [](int from, int to) { return from == 1 && to == 2 ? 600 : 390; }), IsEmpty());
  SyntheticCopies job(1, 3);
  job.add_host([](int gpu) { return gpu == 1 ? 55 : 35; });
  EXPECT_THAT(job.findings(), IsEmpty());
}

TEST(PeerDiagnosis, JudgesEachClassAndModelApart) {
  SyntheticCopies mesh(1, 4);
  for (peer::PeerPathRow& path : mesh.paths) path.link = path.gpu + path.peer == 3 ? "NV1" : "NV2";
  SyntheticCopies faulty = mesh;
  mesh.add_pairs([](int from, int to) { return from + to == 3 ? 24 : 48; });
  EXPECT_THAT(mesh.findings(), IsEmpty());
  faulty.add_pairs([](int from, int to) { return from + to == 3 || from + to == 1 ? 24 : 48; });
  EXPECT_THAT(faulty.findings(), ElementsAre("fail slow_path n0 GPU-0,GPU-1 both"));

  SyntheticCopies mixed(3, 4);
  for (peer::PeerGpuRow& gpu : mixed.gpus) gpu.name = gpu.host == "n0" ? "A100" : "H100";
  mixed.add_pairs([](int from, int) { return from < 4 ? 270 : 390; });
  mixed.add_host([](int gpu) { return gpu < 4 ? 25 : 55; });
  EXPECT_THAT(mixed.findings(), IsEmpty());
}

TEST(PeerDiagnosis, NamesAGpuOnTheFabricAndNotItsVictims) {
  SyntheticCopies job(3, 2);
  for (int gpu = 0; gpu < 6; ++gpu) {
    for (int peer = 0; peer < 6; ++peer) {
      if (gpu / 2 != peer / 2)
        job.paths.push_back({.gpu = gpu, .peer = peer, .path = "fabric", .link = peer::peer_word::kMultiNode});
    }
  }
  SyntheticCopies pair = job;
  job.add_pairs(slow_gpu(3));
  EXPECT_THAT(job.findings(), ElementsAre("fail slow_gpu n1 GPU-3 both"));
  pair.add_pairs(slow_pair(1, 4));
  EXPECT_THAT(pair.findings(), ElementsAre("fail slow_path n0 n2 GPU-1,GPU-4 both"));
}

TEST(PeerDiagnosis, ADisturbanceIsNoFailure) {
  SyntheticCopies one_test(1, 4);
  one_test.add_pairs(slow_gpu(-1));
  one_test.add_pairs(
      {.measure = "bandwidth", .operation = "write", .engine = "kernel", .memory = "gpu", .load = "alone"},
      slow_pair(0, 1));
  EXPECT_THAT(one_test.findings(), ElementsAre("warn slow_path n0 GPU-0,GPU-1 both"));

  SyntheticCopies some_samples(1, 4);
  some_samples.add_pairs(slow_gpu(1));
  for (peer::CopyRow& row : some_samples.copies["pairs"]) row.least_seconds = 1 / 390.0;
  EXPECT_THAT(some_samples.findings(), IsEmpty());

  SyntheticCopies one_pass(1, 4);
  one_pass.add_host([](int) { return 55; });
  one_pass.add_host([](int gpu) { return gpu == 1 ? 20 : 55; });
  EXPECT_THAT(one_pass.findings(), IsEmpty());
}

TEST(PeerDiagnosis, OnlyWarnsWhereTheClassIsInDoubt) {
  const auto with_link = [](const char* link, const SyntheticCopies::PairRate& rate) {
    SyntheticCopies job(1, 8);
    for (peer::PeerPathRow& path : job.paths) path.link = link;
    job.add_pairs(rate);
    return job.findings();
  };
  EXPECT_THAT(with_link("PCIe", slow_gpu(1)), ElementsAre("warn slow_gpu n0 GPU-1 both"));
  EXPECT_THAT(with_link("unknown", slow_pair(0, 1)),
              ElementsAre("warn slow_path n0 GPU-0,GPU-1 both", "info link_unknown n0"));
  EXPECT_THAT(with_link("unknown", [](int from, int to) { return from + to == 7 ? 24 : 48; }),
              ElementsAre("info link_unknown n0"));
}

TEST(PeerDiagnosis, RanksOnOneGpuAreNotComparedWithEachOther) {
  SyntheticCopies job(1, 2);
  job.gpus[1].uuid = job.gpus[0].uuid;
  job.add_pairs([](int from, int) { return from == 0 ? 1000 : 100; });
  job.add_host([](int gpu) { return gpu == 0 ? 55 : 20; });
  EXPECT_THAT(job.findings(), IsEmpty());
}

TEST(PeerDiagnosis, NamesASlowWayToTheHost) {
  SyntheticCopies job(1, 2);
  job.add_host([](int gpu) { return gpu == 1 ? 27 : 55; });
  EXPECT_THAT(job.findings(), ElementsAre("fail slow_link n0 GPU-1 both"));
  job.gpus[1].numa_node = 1;
  EXPECT_THAT(job.findings(), ElementsAre("warn far_memory n0"));
  job.gpus[0].numa_node = job.gpus[1].numa_node = -1;
  EXPECT_THAT(job.findings(), ElementsAre("warn slow_link n0 GPU-1 both"));
}

TEST(PeerDiagnosis, SetsHostCopiesAgainstTheSlot) {
  SyntheticCopies job(1, 2);
  for (peer::PeerGpuRow& gpu : job.gpus) gpu.max_pcie_generation = 5;
  job.gpus[0].max_pcie_width = 16;
  job.gpus[1].max_pcie_width = 8;
  job.add_host([](int) { return 27; });
  EXPECT_THAT(job.findings(), ElementsAre("warn under_pcie_rate n0 GPU-0", "info narrow_slot n0 GPU-1"));
}

TEST(PeerDiagnosis, WarnsOfANodeThatIsSlowOnlyUnderFullLoad) {
  SyntheticCopies job(3, 4);
  job.add_host([](int) { return 55; });
  job.add_host("at_once",
               {.measure = "bandwidth",
                .operation = "read",
                .engine = "copy_engine",
                .memory = "pinned",
                .load = "all_at_once"},
               [](int gpu) { return gpu / 4 == 1 ? 20 : 45; });
  EXPECT_THAT(job.findings(), ElementsAre("warn slow_link n1"));
  EXPECT_DOUBLE_EQ(record::from_table<peer::CopyRateRow>(job.diagnose().tables.at("totals")).at(1).bytes_per_s,
                   80e9);
}

TEST(PeerDiagnosis, WeighsMissingPeerAccessByWhatTheNodeShouldHave) {
  const auto without = [](const char* link, const std::function<bool(std::int64_t, std::int64_t)>& missing) {
    SyntheticCopies job(2, 4);
    for (peer::PeerPathRow& path : job.paths) {
      if (missing(path.gpu, path.peer)) cut(path, link);
    }
    job.add_pairs([&](int from, int to) { return missing(from, to) ? 9 : 390; });
    return job.findings();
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
  SyntheticCopies job(1, 4);
  for (peer::PeerGpuRow& gpu : job.gpus) {
    gpu.nvlinks_up = gpu.gpu == 2 ? 17 : 18;
    gpu.nvlink_ends = "switch";
  }
  job.add_pairs(slow_gpu(2, 368));
  EXPECT_THAT(job.findings(), ElementsAre("fail nvlink_down n0 GPU-2"));
}

TEST(PeerDiagnosis, SaysWhenTimeRanOut) {
  SyntheticCopies job(1, 4);
  job.add_pairs(slow_gpu(-1));
  job.record.probe("pairs").parameters = {{"rounds", 10.0}, {"rounds_planned", 96.0}};
  EXPECT_THAT(job.findings(), ElementsAre("warn incomplete"));
  EXPECT_THAT(job.diagnose().headline, HasSubstr("--time ran out"));
}

}  // namespace
}  // namespace stallmap::test
