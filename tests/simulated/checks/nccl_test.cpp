// Two ranks in one thread, which non-blocking communicators allow.
#include <nccl.h>

#include "simulated/checks/bench.hpp"
#include "support/waiting.hpp"

namespace stallmap::simulated {
namespace {

struct Rank {
  [[nodiscard]] ncclResult_t state() const {
    ncclResult_t result = ncclInternalError;
    EXPECT_EQ(ncclCommGetAsyncError(comm, &result), ncclSuccess);
    return result;
  }
  ncclResult_t settle(ncclResult_t result = ncclInProgress) const {
    EXPECT_EQ(result, ncclInProgress);
    EXPECT_TRUE(test::eventually([&] { return state() != ncclInProgress; }));
    return state();
  }
  [[nodiscard]] ncclResult_t failure() const {
    test::eventually([&] { return state() != ncclSuccess; });
    return state();
  }
  [[nodiscard]] ncclResult_t start_sum(std::size_t count = 2) const {
    return ncclAllReduce(data, data, count, ncclFloat32, ncclSum, comm, stream);
  }
  void sum(std::size_t count = 2) const { settle(start_sum(count)); }
  [[nodiscard]] std::vector<float> result() const {
    ok(cudaStreamSynchronize(stream));
    return fetch(data, 2);
  }

  ncclComm_t comm = nullptr;
  cudaStream_t stream = new_stream();
  float* data = on_device_with({1, 2, 3, 4});
};

enum class Layout { one_host, two_hosts, one_gpu, one_gpu_as_two_hosts };

std::vector<Rank> connect(Layout layout = Layout::one_host, ncclResult_t expected = ncclSuccess) {
  const bool one_gpu = layout == Layout::one_gpu || layout == Layout::one_gpu_as_two_hosts;
  ncclUniqueId id{};
  EXPECT_EQ(ncclGetUniqueId(&id), ncclSuccess);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  std::vector<Rank> ranks;
  for (int rank = 0; rank < 2; ++rank) {
    ok(cudaSetDevice(one_gpu ? 0 : rank));
    if (layout == Layout::two_hosts || layout == Layout::one_gpu_as_two_hosts) {
      ::setenv("NCCL_HOSTID", std::to_string(rank).c_str(), 1);
    }
    EXPECT_EQ(ncclCommInitRankConfig(&ranks.emplace_back().comm, 2, id, rank, &config), ncclInProgress);
  }
  for (const Rank& rank : ranks) EXPECT_EQ(rank.settle(), expected);
  return ranks;
}

TEST(Nccl, TwoRanksOnOneGpuAreRefusedUnlessTheyClaimTwoHosts) {
  connect(Layout::one_gpu, ncclInvalidUsage);
  EXPECT_THAT(ncclGetLastError(nullptr), testing::HasSubstr("Duplicate GPU"));
  connect(Layout::one_gpu_as_two_hosts);
}

TEST(Nccl, SetUpNeedsAnInitializedConfigurationAndAnInterface) {
  ncclUniqueId id{};
  ncclConfig_t config{};
  ncclComm_t comm = nullptr;
  EXPECT_EQ(ncclGetUniqueId(&id), ncclSuccess);
  EXPECT_EQ(ncclCommInitRankConfig(&comm, 1, id, 0, &config), ncclInvalidArgument);
  ::setenv("NCCL_SOCKET_IFNAME", "=l", 1);
  EXPECT_EQ(ncclGetUniqueId(&id), ncclInternalError);
}

TEST(Nccl, ANonBlockingCallIsNotInTheStreamUntilItSettles) {
  plant("late_nccl=0.4@*:0");
  const auto ranks = connect();
  EXPECT_EQ(ranks[0].start_sum(), ncclInProgress);
  EXPECT_EQ(cudaStreamQuery(ranks[0].stream), cudaSuccess);
  EXPECT_EQ(ranks[0].start_sum(), ncclInvalidArgument);
  ranks[0].settle();
  EXPECT_EQ(cudaStreamQuery(ranks[0].stream), cudaErrorNotReady);
}

TEST(Nccl, AMissingPeerHoldsTheKernelUntilTheAbort) {
  const auto ranks = connect();
  ranks[0].sum();
  EXPECT_TRUE(is_stuck(ranks[0].stream));
  EXPECT_EQ(ranks[0].state(), ncclSuccess);
  EXPECT_EQ(ncclCommAbort(ranks[0].comm), ncclSuccess);
  ok(cudaStreamQuery(ranks[0].stream));
  EXPECT_EQ(ranks[0].start_sum(), ncclInvalidArgument);
}

TEST(Nccl, OnlyANetworkReportsThatAPeerHasGone) {
  for (const Layout layout : {Layout::one_host, Layout::two_hosts}) {
    const auto ranks = connect(layout);
    for (const Rank& rank : ranks) rank.sum();
    for (const Rank& rank : ranks) EXPECT_THAT(rank.result(), testing::ElementsAre(2, 4));
    ncclCommAbort(ranks[1].comm);
    ranks[0].sum();
    EXPECT_TRUE(is_stuck(ranks[0].stream));
    if (layout == Layout::one_host) {
      EXPECT_EQ(ranks[0].state(), ncclSuccess);
    } else {
      EXPECT_EQ(ranks[0].failure(), ncclRemoteError);
    }
  }
}

TEST(Nccl, RanksMustAgreeOnTheCount) {
  const auto ranks = connect();
  ranks[0].sum(2);
  ranks[1].sum(4);
  EXPECT_TRUE(test::eventually(
      [&] { return ranks[0].state() == ncclInvalidUsage || ranks[1].state() == ncclInvalidUsage; }));
}

TEST(Nccl, SendThenReceiveOnBothSidesNeedsAGroup) {
  for (const bool grouped : {true, false}) {
    const auto ranks = connect();
    for (int peer : {1, 0}) {
      const Rank& rank = ranks[peer == 1 ? 0 : 1];
      if (grouped) ncclGroupStart();
      const ncclResult_t sent = ncclSend(rank.data + 3, 1, ncclFloat32, peer, rank.comm, rank.stream);
      if (!grouped) rank.settle(sent);
      const ncclResult_t received = ncclRecv(rank.data, 1, ncclFloat32, peer, rank.comm, rank.stream);
      rank.settle(grouped ? ncclGroupEnd() : received);
    }
    if (grouped) {
      EXPECT_THAT(ranks[0].result(), testing::ElementsAre(4, 2));
    } else {
      EXPECT_TRUE(is_stuck(ranks[0].stream));
    }
  }
}

TEST(Nccl, ABadArgumentFailsItsWholeGroupAndNoMore) {
  const auto ranks = connect();
  const Rank& own = ranks[0];
  EXPECT_EQ(ncclGroupEnd(), ncclInvalidUsage);
  EXPECT_EQ(ncclSend(own.data, 1, ncclFloat32, 2, own.comm, own.stream), ncclInvalidArgument);
  EXPECT_EQ(ncclSend(own.data, 1, ncclFloat32, 1, own.comm, ranks[1].stream), ncclInvalidArgument);
  ncclGroupStart();
  EXPECT_EQ(own.start_sum(), ncclSuccess);
  EXPECT_EQ(ncclAllReduce(own.data, own.data + 1, 2, ncclFloat32, ncclSum, own.comm, own.stream),
            ncclInvalidArgument);
  EXPECT_EQ(ncclGroupEnd(), ncclInvalidArgument);
  for (const Rank& rank : ranks) rank.sum();
  EXPECT_THAT(own.result(), testing::ElementsAre(2, 4));
}

TEST(Nccl, ACountPastTheBufferPoisonsTheGpu) {
  const auto ranks = connect();
  ranks[0].sum(5);
  EXPECT_EQ(cudaStreamSynchronize(ranks[0].stream), cudaErrorIllegalAddress);
}

TEST(Nccl, ABitFlipsOnOneRank) {
  plant("flip_nccl@*:1");
  const auto ranks = connect();
  for (const Rank& rank : ranks) rank.sum();
  EXPECT_THAT(ranks[0].result(), testing::ElementsAre(2, 4));
  EXPECT_THAT(ranks[1].result(), testing::ElementsAre(2, testing::Ne(4)));
}

TEST(Nccl, AKernelHangsOrMeetsANetworkError) {
  plant("hang_nccl@*:0 nccl_error@*:1");
  const auto ranks = connect();
  for (const Rank& rank : ranks) rank.sum();
  EXPECT_EQ(ranks[1].failure(), ncclSystemError);
  EXPECT_TRUE(is_stuck(ranks[0].stream));
  EXPECT_EQ(ranks[0].state(), ncclSuccess);
}

}  // namespace
}  // namespace stallmap::simulated
