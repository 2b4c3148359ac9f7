#pragma once

#include <memory>
#include <optional>
#include <span>

#include "io/data/read_ahead.hpp"
#include "run/batch_source.hpp"
#include "stages/prep_probe.hpp"

namespace stallmap::run {

/// Prep threads that fill a ring of batches, in order.
class Batcher final : public BatchSource {
 public:
  /// The samples come from `files`, or from the held ones if that is null.
  Batcher(const std::shared_ptr<const stages::PrepSetup>& setup, std::size_t batch_size, std::size_t depth,
          const std::shared_ptr<data::ReadAhead>& files);

  std::optional<Batch> take() override;
  void release() override;
  void await(base::Seconds limit) override;
  [[nodiscard]] std::size_t samples_begun() const override;
  [[nodiscard]] base::Workers& workers() override { return workers_; }

 private:
  struct Ring;
  std::shared_ptr<Ring> ring_;
  std::size_t taken_ = 0;
  base::Workers workers_;
};

/// Batches in the ring: one being copied, one ready, and enough more to keep every thread busy.
std::size_t ring_depth(int threads, std::size_t batch_size);

}  // namespace stallmap::run
