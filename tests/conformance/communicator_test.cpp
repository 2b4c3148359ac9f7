#include <gmock/gmock.h>
#include <mpi.h>

#include <random>

#include "collectives/communicator.hpp"
#include "collectives/gradient.hpp"
#include "support/errors.hpp"
#include "support/mpi_world.hpp"

namespace stallmap::collectives {
namespace {

using test::job_world;

class RingTest : public testing::Test {
 protected:
  /// Whole numbers, whose sum is exact in any order.
  static std::vector<float> own_values(std::size_t count) {
    std::minstd_rand random(static_cast<unsigned>(job_world().rank() + 1));
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random() % 1000);
    return values;
  }
  static std::vector<float> sum_by_mpi(std::vector<float> values) {
    job_world().barrier();  // MPI_Allreduce spins, so it must not wait for a rank that needs the core
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
    return values;
  }
  std::shared_ptr<device::Memory> memory_with(const std::vector<float>& values) {
    auto memory = device->allocate(values.size() * sizeof(float));
    std::copy(values.begin(), values.end(), static_cast<float*>(memory->data()));
    return memory;
  }
  static bool holds(const std::shared_ptr<device::Memory>& memory, const std::vector<float>& values) {
    return std::equal(values.begin(), values.end(), static_cast<const float*>(memory->data()));
  }
  void finish() {
    job_world().wait("the ring", world::WaitOn::peers, [&] { return ring->poll(); });
  }

  std::unique_ptr<device::Device> device = device::open_emulated();
  std::unique_ptr<Communicator> ring = connect_ring(job_world());
};

TEST_F(RingTest, AgreesWithMpiAtOddSizes) {
  for (const std::size_t count : {0UL, 1UL, 2UL, 3UL, 5UL, 1021UL, 65'537UL, 262'145UL, 2'500'003UL}) {
    const std::vector<float> values = own_values(count);
    const auto input = memory_with(values);
    const auto output = memory_with(std::vector<float>(count, -1));
    ring->all_reduce({input, output, 0, count});
    finish();
    EXPECT_TRUE(holds(output, sum_by_mpi(values))) << count;
    EXPECT_TRUE(holds(input, values)) << count;
  }
}

TEST_F(RingTest, QueuedRangesTouchNothingBetweenThem) {
  const std::vector<float> values = own_values(400'000);
  const std::vector<float> sums = sum_by_mpi(values);
  std::vector<float> expected(values.size(), -1);
  const auto input = memory_with(values);
  const auto output = memory_with(expected);
  for (const auto& [first, count] : {std::pair(3UL, 300'001UL), {300'010UL, 1UL}, {300'020UL, 70'000UL}}) {
    ring->all_reduce({input, output, first, count});
    std::copy_n(&sums[first], count, &expected[first]);
  }
  finish();
  EXPECT_TRUE(holds(output, expected));
}

TEST_F(RingTest, AReductionSeesTheResultOfTheOneBefore) {
  const std::vector<float> values = own_values(50'001);
  const auto one = memory_with(values);
  const auto other = memory_with(std::vector<float>(values.size()));
  ring->all_reduce({one, other, 0, values.size()});
  ring->all_reduce({other, one, 0, values.size()});
  finish();
  EXPECT_TRUE(holds(one, sum_by_mpi(sum_by_mpi(values))));
}

TEST_F(RingTest, WaitsForTheWorkThatMakesItsInput) {
  struct Gate final : device::Event {
    [[nodiscard]] core::Poll poll() const override { return {.done = open}; }
    bool open = false;
  } gate;
  const std::vector<float> values = own_values(100);
  const auto input = memory_with(std::vector<float>(100, -1));
  const auto output = memory_with(std::vector<float>(100));
  ring->all_reduce({input, output, 0, 100, &gate});
  EXPECT_FALSE(ring->poll().done);
  job_world().barrier();
  input->write(0, std::as_bytes(std::span(values)));
  gate.open = true;
  finish();
  EXPECT_TRUE(holds(output, sum_by_mpi(values)));
}

TEST_F(RingTest, AGradientVerifiesOnlyOnceEveryBucketIsSummed) {
  for (const core::Bytes size : {1UL, 1001UL, 5 * core::kMiB + 3}) {
    const Gradient gradient(job_world(), *device, size);
    for (std::size_t bucket = 0; bucket < gradient.buckets(); ++bucket) {
      EXPECT_THAT(test::measurement_error([&] { gradient.verify(); }), testing::HasSubstr("wrong data"));
      ring->all_reduce(gradient.bucket(bucket, nullptr));
      finish();
    }
    EXPECT_NO_THROW(gradient.verify()) << size;
    gradient.clear();
    EXPECT_THROW(gradient.verify(), core::MeasurementError);
  }
}

TEST_F(RingTest, EveryRankGetsTheSameEstimate) {
  const double seconds = Gradient(job_world(), *device, 4 * core::kMiB).estimate_time(*ring).count();
  EXPECT_GT(seconds, 0);
  EXPECT_EQ(job_world().max(seconds), job_world().min(seconds));
}

TEST(Gradient, HasBucketsOf25MiBButEnoughToOverlap) {
  EXPECT_EQ(gradient_buckets(4), 1);
  EXPECT_EQ(gradient_buckets(256 * core::kKiB), 1);
  EXPECT_EQ(gradient_buckets(core::kMiB), 4);
  EXPECT_EQ(gradient_buckets(251 * core::kMiB), 11);
  EXPECT_EQ(gradient_buckets(100 * core::kGiB), 256);
}

}  // namespace
}  // namespace stallmap::collectives
