#include "device/cuda/trainer.hpp"

#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "device/cuda/step_launches.hpp"
#include "record/step_rows.hpp"

namespace stallmap::device::cuda {
namespace {

/// One half of the double buffer.
struct Input {
  explicit Input(base::Bytes size) : memory(base::round_up(size, 16)) {}
  DeviceMemory memory;
  StreamEvent copy_began;
  StreamEvent copy_ended;
};

struct Layer {
  Layer(const StepWork& work, const Stream& stream)
      : a(work.gemm_size * work.gemm_size * sizeof(std::uint16_t)),
        b(a.size()),
        c(a.size()),
        state(base::round_up(std::max(work.pass_elements() * sizeof(float),
                                      static_cast<base::Bytes>(device_attribute(cudaDevAttrL2CacheSize))),
                             16)),
        update(state.size()) {
    // Two bf16 values side by side make an ordinary float, so one kernel fills them all.
    std::uint32_t seed = 0;
    for (const DeviceMemory* memory : {&a, &b, &state, &update}) {
      seed += 0x3779b1U;
      check(launch_fill_random_bf16(stream.get(), memory->as<std::uint16_t>(), memory->size() / 2, seed),
            "launching a kernel");
    }
  }
  DeviceMemory a;
  DeviceMemory b;
  DeviceMemory c;
  /// Short passes go round these two, so that they do not stay in the L2 cache.
  DeviceMemory state;
  DeviceMemory update;
};

class CudaTrainer final : public Trainer {
 public:
  CudaTrainer(std::shared_ptr<Blas> blas, base::Bytes batch_size, std::size_t buckets)
      : blas_(std::move(blas)), inputs_{Input(batch_size), Input(batch_size)}, bucket_ready_(buckets) {
    for (const Input& input : inputs_) {
      check(cudaMemsetAsync(input.memory.data(), 0, input.memory.size(), compute_.get()), "cudaMemsetAsync");
    }
    check(cudaStreamSynchronize(compute_.get()), "cudaStreamSynchronize");
  }

  void set_work(const StepWork& work) override {
    if (!layer_ || work.gemm_size != work_.gemm_size || work.pass_elements() != work_.pass_elements())
      layer_.emplace(work, compute_);
    work_ = work;
    last_compute_ = {};
  }

  void upload(std::span<const std::byte> batch) override {
    // The idle buffer's last reader was the step before the current one, which the host has seen end.
    Input& idle = inputs_.at(1 - current_);
    idle.copy_began.record(copy_);
    check(cudaMemcpyAsync(idle.memory.data(), batch.data(), batch.size(), cudaMemcpyHostToDevice, copy_.get()),
          "cudaMemcpyAsync");
    idle.copy_ended.record(copy_);
    last_upload_ = &idle;
  }

  [[nodiscard]] bool uploaded() const override {
    return last_upload_ == nullptr || last_upload_->copy_ended.poll().done;
  }

  const Event& compute_until(std::size_t bucket) override {
    if (bucket == 0) begin_step();
    const double share = record::bucket_ready_share(bucket, bucket_ready_.size());
    const auto layers = static_cast<std::size_t>(std::lround(share * static_cast<double>(work_.layers)));
    for (const Layer& layer = layer_.value(); layers_queued_ < layers; ++layers_queued_) {
      if (work_.with_gemm)
        blas_->multiply(compute_, layer.a.data(), layer.b.data(), layer.c.data(), work_.gemm_size);
      const std::size_t count = work_.pass_elements();
      if (count == 0) continue;
      const std::size_t first = passes_++ % (layer.state.size() / sizeof(float) / count) * count;
      check(launch_blend(compute_.get(), layer.state.as<float>() + first, layer.update.as<float>() + first,
                         count),
            "launching a kernel");
    }
    bucket_ready_.at(bucket).record(compute_, step_began_ + 0.99 * share * last_compute_);
    return bucket_ready_[bucket];
  }

  StepTimes finish_step() override {
    last_compute_ = bucket_ready_.back().since(input_ready_);
    if (!fresh_batch_) return {.compute = last_compute_};
    const Input& input = inputs_.at(current_);
    return {last_compute_, input.copy_ended.since(input.copy_began), input_ready_.since(step_queued_)};
  }

 private:
  void begin_step() {
    step_began_ = base::now();
    layers_queued_ = 0;
    fresh_batch_ = last_upload_ == &inputs_.at(1 - current_);
    if (fresh_batch_) current_ = 1 - current_;
    const Input& input = inputs_.at(current_);
    step_queued_.record(compute_);
    if (fresh_batch_) input.copy_ended.hold_up(compute_);
    input_ready_.record(compute_);
    check(launch_consume_batch(compute_.get(), input.memory.data(), input.memory.size(),
                               digests_.as<std::uint32_t>()),
          "launching a kernel");
  }

  std::shared_ptr<Blas> blas_;
  Stream compute_;
  Stream copy_;
  std::array<Input, 2> inputs_;
  DeviceMemory digests_{kDigests * sizeof(std::uint32_t)};
  std::optional<Layer> layer_;
  StreamEvent step_queued_;
  StreamEvent input_ready_;
  std::vector<StreamEvent> bucket_ready_;
  StepWork work_;
  std::size_t current_ = 0;
  const Input* last_upload_ = nullptr;
  bool fresh_batch_ = false;
  std::size_t layers_queued_ = 0;
  std::size_t passes_ = 0;
  base::TimePoint step_began_;
  base::Seconds last_compute_{};
};

}  // namespace

std::unique_ptr<Trainer> make_trainer(std::shared_ptr<Blas> blas, base::Bytes batch_size, std::size_t buckets) {
  return std::make_unique<CudaTrainer>(std::move(blas), batch_size, buckets);
}

}  // namespace stallmap::device::cuda
