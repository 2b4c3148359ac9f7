#include "collectives/gradient.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace stallmap::collectives {
namespace {

// The values are small whole numbers, so the sum is exact in any order up to 400,000 ranks. They repeat with
// a prime period, so a segment that lands in the wrong place shows.
constexpr std::size_t kPeriod = 13;
constexpr std::size_t kBlockFloats = kPeriod * 64 * core::kKiB;

int weight_of(int rank) {
  return 1 + rank % 3;
}

std::vector<float> pattern(std::size_t count, int weight) {
  std::vector<float> values(std::min(count, kBlockFloats));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(weight) * static_cast<float>(1 + i % kPeriod);
  }
  return values;
}

}  // namespace

std::size_t gradient_buckets(core::Bytes size) {
  const std::size_t for_overlap = std::clamp<std::size_t>(size / (256 * core::kKiB), 1, 4);
  return std::clamp<std::size_t>(core::divide_up(size, 25 * core::kMiB), for_overlap, 256);
}

Gradient::Gradient(world::World& world, device::Device& device, core::Bytes size)
    : world_(&world),
      count_(core::divide_up(size, sizeof(float))),
      buckets_(gradient_buckets(size)),
      own_(device.allocate(count_ * sizeof(float))),
      sum_(device.allocate(count_ * sizeof(float))) {
  const std::vector<float> values = pattern(count_, weight_of(world.rank()));

  for (std::size_t first = 0; first < count_; first += kBlockFloats) {
    const std::size_t count = std::min(kBlockFloats, count_ - first);
    own_->write(first * sizeof(float), std::as_bytes(std::span(values.data(), count)));
    world.keep_alive();
  }
  clear();
}

void Gradient::clear() const {
  const std::vector<float> zeros(std::min(count_, kBlockFloats));
  for (std::size_t first = 0; first < count_; first += kBlockFloats) {
    sum_->write(first * sizeof(float),
                std::as_bytes(std::span(zeros.data(), std::min(kBlockFloats, count_ - first))));
    world_->keep_alive();
  }
}

Reduction Gradient::bucket(std::size_t index, const device::Event* after) const {
  // NCCL is fastest on aligned buffers.
  const auto edge = [&](std::size_t at) {
    return std::min(core::round_up(at * count_ / buckets_, 256), count_);
  };
  return {own_, sum_, edge(index), edge(index + 1) - edge(index), after};
}

Reduction Gradient::first_part(double share) const {
  return {own_, sum_, 0,
          std::clamp<std::size_t>(static_cast<std::size_t>(share * static_cast<double>(count_)), 1, count_)};
}

core::Seconds Gradient::estimate_time(Communicator& communicator) const {
  const auto reduce = [&](std::size_t count) {
    const core::Stopwatch watch;
    communicator.all_reduce({own_, sum_, 0, count});
    world_->wait("the all-reduce", world::WaitOn::peers, [&] { return communicator.poll(); });
    return core::Seconds(world_->min(watch.wall().count()));
  };
  const std::size_t largest = bucket(0, nullptr).count;
  reduce(1);
  for (std::size_t count = std::min<std::size_t>(largest, 64 * core::kKiB);;
       count = std::min(largest, 4 * count)) {
    core::Seconds time = reduce(count);
    const bool slow = time > std::chrono::milliseconds(50);
    if (slow || count == largest) time = std::min(time, reduce(count));  // the first may have had to connect
    if (time > std::chrono::milliseconds(50) || count == largest) {
      return time * static_cast<double>(count_) / static_cast<double>(count);
    }
  }
}

void Gradient::verify() const {
  int weights = 0;
  for (int rank = 0; rank < world_->size(); ++rank) weights += weight_of(rank);
  const std::vector<float> expected = pattern(count_, weights);
  std::vector<float> found(expected.size());
  for (std::size_t first = 0; first < count_; first += kBlockFloats) {
    found.resize(std::min(kBlockFloats, count_ - first));
    sum_->read(first * sizeof(float), std::as_writable_bytes(std::span(found)));
    const auto [wrong, right] = std::mismatch(found.begin(), found.end(), expected.begin());
    if (wrong != found.end()) {
      throw core::MeasurementError(fmt::format("the all-reduce gave wrong data: element {} is {}, not {}",
                                               first + static_cast<std::size_t>(wrong - found.begin()), *wrong,
                                               *right));
    }
    world_->keep_alive();
  }
}

}  // namespace stallmap::collectives
