// NCCL's own interface against MPI. On real libraries this checks the reading of it that the stand-in encodes.
#include <gmock/gmock.h>
#include <mpi.h>

#include <cstring>
#include <map>

#include "collectives/transport/nccl/library.hpp"
#include "conformance/devices.hpp"
#include "device/cuda/runtime.hpp"
#include "record/packing.hpp"
#include "support/mpi_world.hpp"

namespace stallmap::transport {
namespace {

using test::job_world;
using testing::Pointwise;
using Values = std::vector<double>;

#define NCCL(name) function<decltype(name)>(#name)

/// Runs with blocking communicators, and with non-blocking ones.
class NcclTest : public testing::TestWithParam<bool> {
 protected:
  static constexpr std::size_t kCount = 20'011;

  template <class Function>
  Function* function(const char* name) const {
    Function* found = nullptr;
    library.file.bind(found, name);
    return found;
  }

  void SetUp() override {
    if (shared[GetParam()] == nullptr) {
      ncclUniqueId id{};
      if (job_world().is_root()) library.check(library.get_unique_id(&id), "ncclGetUniqueId");
      id = record::Unpacker(job_world().broadcast(record::pack(id))).take<ncclUniqueId>();
      ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
      config.blocking = GetParam() ? 1 : 0;
      library.check(library.init_rank(&shared[GetParam()], size, id, rank, &config), "ncclCommInitRankConfig");
    }
    comm = shared[GetParam()];
    finish(ncclSuccess);
  }

  static void TearDownTestSuite() {
    job_world().barrier();
    for (const auto& [blocking, handle] : std::exchange(shared, {})) nccl::Library().abort(handle);
  }

  /// Waits until the call that returned `result` has taken effect, and its kernel has ended.
  void finish(ncclResult_t result) {
    library.check(result, "the call", comm);
    EXPECT_TRUE(result == ncclSuccess || !GetParam());
    job_world().wait("NCCL", world::WaitOn::peers, [&] {
      library.check(library.get_async_error(comm, &result), "ncclCommGetAsyncError");
      library.check(result, "NCCL", comm);
      return base::Poll{.done = result == ncclSuccess && cudaStreamQuery(stream.get()) == cudaSuccess};
    });
    job_world().barrier();  // the oracle spins, so it must not wait for a rank that needs the core
  }

  /// From 1 to 3, so that every type holds the sum and the product of four.
  [[nodiscard]] Values own_values(std::size_t count) const {
    Values values(count);
    for (std::size_t i = 0; i < count; ++i) {
      values[i] = static_cast<double>(1 + (i + static_cast<std::size_t>(rank) * (i / 3 + 1)) % 3);
    }
    return values;
  }

  /// Different on every rank and in every place.
  [[nodiscard]] Values own_labels(std::size_t count) const {
    Values values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<double>(i) + 1e6 * rank;
    return values;
  }

  template <class Element>
  void check_reductions(ncclDataType_t type) {
    const std::pair<ncclRedOp_t, MPI_Op> reductions[] = {
        {ncclSum, MPI_SUM}, {ncclProd, MPI_PROD}, {ncclMax, MPI_MAX}, {ncclMin, MPI_MIN}, {ncclAvg, MPI_SUM}};
    for (const auto& [reduction, oracle] : reductions) {
      Values values = own_values(101);
      if (!std::is_unsigned_v<Element> && rank == 0) values[7] = -values[7];
      std::vector<Element> elements;
      // Multiples of the number of ranks have a whole average.
      for (double value : values)
        elements.push_back(static_cast<Element>(reduction == ncclAvg ? value * size : value));
      const auto memory = test::memory_with(*device, elements);
      finish(library.all_reduce(memory->data(), memory->data(), values.size(), type, reduction, comm,
                                stream.get()));
      MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, oracle,
                    MPI_COMM_WORLD);
      Values found;
      for (Element element : test::contents<Element>(*memory, values.size())) {
        found.push_back(static_cast<double>(static_cast<float>(element)));
      }
      // NCCL averages floats by scaling each input, which rounds.
      EXPECT_THAT(found, Pointwise(testing::DoubleNear(reduction == ncclAvg ? 0.2 : 0), values))
          << "type " << type << ", reduction " << reduction;
    }
  }

  static bool holds(const device::Memory& memory, const Values& values) {
    return test::contents<double>(memory, values.size()) == values;
  }

  /// Real NCCL takes seconds to connect.
  static inline std::map<bool, ncclComm_t> shared;
  const int rank = job_world().rank();
  const int size = job_world().size();
  const std::size_t own_first = kCount * static_cast<std::size_t>(rank);
  const std::size_t all_count = kCount * static_cast<std::size_t>(size);
  std::unique_ptr<device::Device> device = test::open_device("gpu");
  nccl::Library library;
  device::cuda::Stream stream;
  ncclComm_t comm = nullptr;
};

TEST_P(NcclTest, ReducesEveryTypeInEveryWay) {
  check_reductions<std::int8_t>(ncclInt8);
  check_reductions<std::uint8_t>(ncclUint8);
  check_reductions<std::int32_t>(ncclInt32);
  check_reductions<std::uint32_t>(ncclUint32);
  check_reductions<std::int64_t>(ncclInt64);
  check_reductions<std::uint64_t>(ncclUint64);
  check_reductions<__half>(ncclFloat16);
  check_reductions<__nv_bfloat16>(ncclBfloat16);
  check_reductions<float>(ncclFloat32);
  check_reductions<double>(ncclFloat64);
}

TEST_P(NcclTest, AllGathersOutOfPlaceAndInPlace) {
  const Values own = own_labels(kCount);
  Values expected(all_count);
  MPI_Allgather(own.data(), kCount, MPI_DOUBLE, expected.data(), kCount, MPI_DOUBLE, MPI_COMM_WORLD);
  const auto input = test::memory_with(*device, own);
  for (const bool in_place : {false, true}) {
    const auto output = test::memory_with(*device, Values(all_count, -1));
    if (in_place) output->write(own_first * sizeof(double), std::as_bytes(std::span(own)));
    const void* from = in_place ? static_cast<double*>(output->data()) + own_first : input->data();
    finish(NCCL(ncclAllGather)(from, output->data(), kCount, ncclFloat64, comm, stream.get()));
    EXPECT_TRUE(holds(*output, expected)) << in_place;
  }
}

TEST_P(NcclTest, ReduceScattersOutOfPlaceAndInPlace) {
  const Values own = own_labels(all_count);
  Values expected(kCount);
  MPI_Reduce_scatter_block(own.data(), expected.data(), kCount, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  const auto input = test::memory_with(*device, own);
  const auto output = test::memory_with(*device, Values(kCount, -1));
  for (void* into : {output->data(), static_cast<void*>(static_cast<double*>(input->data()) + own_first)}) {
    finish(NCCL(ncclReduceScatter)(input->data(), into, kCount, ncclFloat64, ncclSum, comm, stream.get()));
  }
  EXPECT_TRUE(holds(*output, expected));
  Values in_place(kCount);
  input->read(own_first * sizeof(double), std::as_writable_bytes(std::span(in_place)));
  EXPECT_TRUE(in_place == expected);
}

TEST_P(NcclTest, BroadcastsFromEveryRoot) {
  for (int root = 0; root < size; ++root) {
    Values values = own_labels(kCount);
    const auto input = test::memory_with(*device, values);
    const auto output = test::memory_with(*device, Values(kCount, -1));
    finish(NCCL(ncclBroadcast)(input->data(), output->data(), kCount, ncclFloat64, root, comm, stream.get()));
    MPI_Bcast(values.data(), kCount, MPI_DOUBLE, root, MPI_COMM_WORLD);
    EXPECT_TRUE(holds(*output, values)) << root;
  }
}

TEST_P(NcclTest, GroupedSendsAndReceivesMakeAnAllToAll) {
  const Values own = own_labels(all_count);
  Values expected(all_count);
  MPI_Alltoall(own.data(), kCount, MPI_DOUBLE, expected.data(), kCount, MPI_DOUBLE, MPI_COMM_WORLD);
  const auto input = test::memory_with(*device, own);
  const auto output = test::memory_with(*device, Values(all_count, -1));
  NCCL(ncclGroupStart)();
  for (int peer = 0; peer < size; ++peer) {
    // In two unequal parts, which must match in order.
    for (const auto& [start, count] : {std::pair(0UL, 5UL), {5UL, kCount - 5}}) {
      const std::size_t first = kCount * static_cast<std::size_t>(peer) + start;
      NCCL(ncclSend)(static_cast<double*>(input->data()) + first, count, ncclFloat64, peer, comm, stream.get());
      NCCL(ncclRecv)
      (static_cast<double*>(output->data()) + first, count, ncclFloat64, peer, comm, stream.get());
    }
  }
  EXPECT_EQ(cudaStreamQuery(stream.get()), cudaSuccess) << "nothing is queued before the group ends";
  finish(NCCL(ncclGroupEnd)());
  EXPECT_TRUE(holds(*output, expected));
}

TEST_P(NcclTest, SplitsAsMpiDoes) {
  const bool left_out = rank == 3;
  MPI_Comm oracle = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, left_out ? MPI_UNDEFINED : rank % 2, size - rank, &oracle);
  ncclComm_t child = nullptr;
  finish(NCCL(ncclCommSplit)(comm, left_out ? NCCL_SPLIT_NOCOLOR : rank % 2, size - rank, &child, nullptr));
  EXPECT_EQ(child == nullptr, left_out);

  Values values = own_labels(100);
  const auto memory = test::memory_with(*device, values);
  if (child != nullptr) comm = child;
  finish(ncclSuccess);
  // The root is the child's rank 0, so this shows the order as well as the members.
  finish(child == nullptr
             ? ncclSuccess
             : NCCL(ncclBroadcast)(memory->data(), memory->data(), 100, ncclFloat64, 0, child, stream.get()));
  if (left_out) return;
  MPI_Bcast(values.data(), 100, MPI_DOUBLE, 0, oracle);
  EXPECT_TRUE(holds(*memory, values));
  MPI_Comm_free(&oracle);
  library.abort(child);
}

INSTANTIATE_TEST_SUITE_P(Modes, NcclTest, testing::Bool(),
                         [](const auto& mode) { return mode.param ? "blocking" : "non_blocking"; });

}  // namespace
}  // namespace stallmap::transport
