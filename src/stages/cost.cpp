#include "base/noise.hpp"
#include "stages/stage.hpp"

namespace stallmap::stages {
namespace {

class CostStage final : public Stage {
 public:
  explicit CostStage(std::uint64_t rounds) : rounds_(rounds) {}

  Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) override {
    fixed_work(rounds_);
    crop_or_pad(file, tensor);
    return Flaw::none;
  }

 private:
  std::uint64_t rounds_;
};

class ToppedUpStage final : public Stage {
 public:
  ToppedUpStage(std::unique_ptr<Stage> stage, base::Seconds each) : stage_(std::move(stage)), each_(each) {}

  Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) override {
    const Flaw flaw = stage_->run(file, tensor);
    const base::Seconds outside = stage_->take_outside_cpu();
    outside_ += outside;
    work_until(due_ += each_ - outside);
    return flaw;
  }
  [[nodiscard]] base::Bytes result_size() const override { return stage_->result_size(); }
  base::Seconds take_outside_cpu() override { return std::exchange(outside_, {}); }
  base::Seconds take_outside_cpu_wait() override { return stage_->take_outside_cpu_wait(); }

 private:
  std::unique_ptr<Stage> stage_;
  base::Seconds each_;
  base::Seconds due_ = base::thread_cpu_time();
  base::Seconds outside_{};
};

}  // namespace

void fixed_work(std::uint64_t rounds) {
  std::uint64_t value = rounds;
  for (; rounds > 0; --rounds) value = base::Noise(value)();
  [[maybe_unused]] const volatile std::uint64_t kept = value;
}

double cpu_pace() {
  constexpr std::uint64_t kRounds = 200'000;
  base::Seconds least = base::Seconds::max();
  for (int repeat = 0; repeat < 16; ++repeat) {
    const base::Stopwatch watch;
    fixed_work(kRounds);
    least = std::min(least, watch.wall());
  }
  return kRounds / least.count();
}

double slowdown(double there, double here) {
  constexpr double kAlike = 1.15;
  const double ratio = there / here;
  return ratio > kAlike || ratio < 1 / kAlike ? ratio : 1;
}

void work_until(base::Seconds until) {
  while (base::thread_cpu_time() < until) fixed_work(2000);
}

StageKind with_cpu_time(StageKind kind, base::Seconds each) {
  kind.make = [make = kind.make, each](std::uint64_t seed) {
    return std::make_unique<ToppedUpStage>(make(seed), each);
  };
  return kind;
}

StageKind cost_stage(base::Seconds time, const StageOptions& options) {
  const auto rounds = static_cast<std::uint64_t>(time.count() * options.agree_on_pace(cpu_pace()));
  return {"", Content::bytes, 0, 0, [rounds](std::uint64_t) { return std::make_unique<CostStage>(rounds); }};
}

}  // namespace stallmap::stages
