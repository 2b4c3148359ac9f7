#include <cstring>
#include <vector>

#include "core/run_rows.hpp"
#include "device/device.hpp"

namespace stallmap::device {
namespace {

class TimedEvent final : public Event {
 public:
  void set(core::TimePoint time) { time_ = time; }
  [[nodiscard]] core::Poll poll() const override {
    return core::now() >= time_ ? core::Poll{.done = true} : core::Poll::not_before(time_);
  }

 private:
  core::TimePoint time_;
};

class HostMemory final : public Memory {
 public:
  explicit HostMemory(core::Bytes size) : buffer_(size) {}
  [[nodiscard]] void* data() const override { return buffer_.data(); }
  void write(core::Bytes offset, std::span<const std::byte> from) override {
    std::memcpy(buffer_.data() + offset, from.data(), from.size());
  }
  void read(core::Bytes offset, std::span<std::byte> into) const override {
    std::memcpy(into.data(), buffer_.data() + offset, into.size());
  }

 private:
  core::AlignedBuffer buffer_;
};

/// A real copy is the DMA engine's work, so none is made here: a memcpy would be charged to the CPU.
class TimedTrainer final : public Trainer {
 public:
  explicit TimedTrainer(std::size_t buckets) : events_(buckets) {}
  void set_work(const StepWork& work) override { step_time_ = work.time; }
  void upload(std::span<const std::byte> /*batch*/) override {}
  [[nodiscard]] bool uploaded() const override { return true; }
  const Event& compute_until(std::size_t bucket) override {
    if (bucket == 0) start_ = core::now();
    events_.at(bucket).set(start_ + step_time_ * core::bucket_ready_share(bucket, events_.size()));
    return events_[bucket];
  }
  StepTimes finish_step() override { return {.compute = step_time_}; }

 private:
  std::vector<TimedEvent> events_;
  core::Seconds step_time_{};
  core::TimePoint start_;
};

class EmulatedDevice final : public Device {
 public:
  [[nodiscard]] Description describe() const override { return {"emulated"}; }
  [[nodiscard]] bool emulated() const override { return true; }
  std::shared_ptr<Memory> allocate(core::Bytes size) override { return std::make_shared<HostMemory>(size); }
  std::shared_ptr<core::AlignedBuffer> allocate_staging(core::Bytes size) override {
    auto buffer = std::make_shared<core::AlignedBuffer>(size);
    std::memset(buffer->data(), 0, buffer->size());  // as pinning would, so that no step pays the page faults
    return buffer;
  }
  std::unique_ptr<Trainer> make_trainer(core::Bytes /*batch_size*/, std::size_t buckets) override {
    return std::make_unique<TimedTrainer>(buckets);
  }
};

}  // namespace

std::unique_ptr<Device> open_emulated() {
  return std::make_unique<EmulatedDevice>();
}

}  // namespace stallmap::device
