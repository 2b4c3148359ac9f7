// Matrices that other tools measured on real machines. They are not ours to distribute, so they are read from
// $STALLMAP_SAMPLES/p2p.
#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "base/files.hpp"
#include "collectives/peer/synthetic_copies.hpp"

namespace stallmap::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Matrix = std::vector<std::vector<double>>;

class PeerSamples : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = base::environment_variable("STALLMAP_SAMPLES").value_or("");
    if (folder_.empty()) GTEST_SKIP() << "set STALLMAP_SAMPLES to the folder that holds p2p/";
  }

  /// The first rows after `title` that begin with 0, 1, ... and are not the heading. N/A becomes 0.
  [[nodiscard]] Matrix matrix(const std::string& name, const std::string& title, std::size_t columns) const {
    std::ifstream file(folder_ + "/p2p/" + name);
    std::string line;
    while (std::getline(file, line) && !line.starts_with(title)) {
    }
    Matrix rows;
    while (std::getline(file, line)) {
      std::istringstream stream(line);
      const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
      if (words.size() != columns + 1 || words[0] != std::to_string(rows.size())) {
        if (rows.empty()) continue;
        break;
      }
      rows.emplace_back();
      for (std::size_t i = 1; i <= columns; ++i) rows.back().push_back(std::strtod(words[i].c_str(), nullptr));
    }
    if (rows.empty()) throw std::runtime_error(name + " has no " + title);
    return rows;
  }

  static SyntheticCopies::PairRate rates(const Matrix& rows, int slowed_gpu = -1) {
    return [=](int from, int to) {
      return rows.at(static_cast<std::size_t>(from)).at(static_cast<std::size_t>(to)) *
             (from == slowed_gpu || to == slowed_gpu ? 0.5 : 1);
    };
  }

  /// The output of CUDA's p2pBandwidthLatencyTest.
  [[nodiscard]] std::vector<std::string> judge(const std::string& name, int gpus, const char* link,
                                               int slowed_gpu = -1) const {
    const auto columns = static_cast<std::size_t>(gpus);
    SyntheticCopies job(1, gpus);
    const auto joined = rates(matrix(name, "P2P Connectivity Matrix", columns));
    for (peer::PeerPathRow& path : job.paths) {
      path.link = link;
      if (joined(static_cast<int>(path.gpu), static_cast<int>(path.peer)) == 0)
        path = {
            .gpu = path.gpu, .peer = path.peer, .path = "staged", .link = "PCIe", .obstacle = "no_peer_access"};
    }
    job.add_pairs({.measure = "bandwidth",
                   .operation = "write",
                   .engine = "copy_engine",
                   .memory = "gpu",
                   .load = "alone"},
                  rates(matrix(name, "Unidirectional P2P=Enabled", columns), slowed_gpu));
    job.add_pairs({.measure = "bandwidth",
                   .operation = "write",
                   .engine = "copy_engine",
                   .memory = "gpu",
                   .load = "both_ways"},
                  rates(matrix(name, "Bidirectional P2P=Enabled", columns), slowed_gpu));
    return job.findings();
  }

 private:
  std::string folder_;
};

TEST_F(PeerSamples, ADgx1sTwoSpeedsAreItsDesign) {
  EXPECT_THAT(judge("p2p-dgx1-cube-mesh.txt", 8, "NV1"), ElementsAre("info no_peer_access n0"));
  EXPECT_THAT(judge("p2p-dgx1-cube-mesh.txt", 8, "NV1", 5),
              ElementsAre("fail slow_gpu n0 GPU-5 both", "info no_peer_access n0"));
}

TEST_F(PeerSamples, ASoundA100NodeHasFasterPairs) {
  EXPECT_THAT(judge("p2p-abci-a100x8.txt", 8, "NVSwitch"), IsEmpty());
  EXPECT_THAT(judge("p2p-abci-a100x8.txt", 8, "NVSwitch", 6), ElementsAre("fail slow_gpu n0 GPU-6 both"));
}

TEST_F(PeerSamples, NoPeerAccessIsAFinding) {
  EXPECT_THAT(judge("p2p-2080ti-no-peer-access.txt", 2, "PCIe"),
              ElementsAre("warn no_peer_access n0 GPU-0,GPU-1"));
}

TEST_F(PeerSamples, ASoundH800NodeHasAHighOutlier) {
  SyntheticCopies job(1, 8);
  const auto read = [&](const std::string& test, const std::string& engine) {
    return rates(
        matrix("nvbandwidth-v0.2-h800x8.txt", "Running " + test + (engine == "kernel" ? "_sm" : "_ce"), 8));
  };
  for (const std::string engine : {"copy_engine", "kernel"}) {
    for (const std::string operation : {"read", "write"}) {
      for (const std::string both : {"", "_bidirectional"}) {
        const char* load = both.empty() ? "alone" : "both_ways";
        job.add_pairs(
            {.measure = "bandwidth", .operation = operation, .engine = engine, .memory = "gpu", .load = load},
            read(fmt::format("device_to_device{}_memcpy_{}", both, operation), engine));
        if (engine == "kernel" && !both.empty()) continue;
        const auto host =
            read(fmt::format("{}{}_memcpy", operation == "read" ? "host_to_device" : "device_to_host", both),
                 engine);
        job.add_host("host",
                     {.measure = "bandwidth",
                      .operation = operation,
                      .engine = engine,
                      .memory = "pinned",
                      .load = load},
                     [&](int gpu) { return host(0, gpu); });
      }
    }
  }
  EXPECT_THAT(job.findings(), IsEmpty());
}

}  // namespace
}  // namespace stallmap::test
