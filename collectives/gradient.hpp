#pragma once

#include <memory>
#include <vector>

#include "collectives/communicator.hpp"

namespace stallmap::collectives {

/// How many buckets a gradient is cut into: PyTorch's 25 MiB each, but enough of them to overlap.
std::size_t gradient_buckets(core::Bytes size);

/// A rank's gradient, of known values, and the place for the sum over all ranks.
class Gradient {
 public:
  Gradient(world::World& world, device::Device& device, core::Bytes size);

  [[nodiscard]] std::size_t buckets() const { return buckets_; }
  [[nodiscard]] Reduction bucket(std::size_t index, const device::Event* after) const;

  /// That share of the whole, and at least one number.
  [[nodiscard]] Reduction first_part(double share) const;

  /// Collective. Reduces ever larger parts for a moment, which also makes the connections, and returns the
  /// time that the whole would take. On a slow network the whole could take longer than the job has.
  core::Seconds estimate_time(Communicator& communicator) const;

  /// Throws a MeasurementError unless every bucket's sum is right.
  void verify() const;
  /// Zeroes the sums, so that an earlier all-reduce cannot pass for the next.
  void clear() const;

 private:
  world::World* world_;
  std::size_t count_;
  std::size_t buckets_;
  std::shared_ptr<device::Memory> own_;
  std::shared_ptr<device::Memory> sum_;
};

}  // namespace stallmap::collectives
