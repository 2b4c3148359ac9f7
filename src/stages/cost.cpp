#include "base/noise.hpp"
#include "stages/stage.hpp"

namespace stallmap::stages {
namespace {

double rounds_per_second() {
  constexpr std::uint64_t kRounds = 200'000;
  base::Seconds least = base::Seconds::max();
  for (int repeat = 0; repeat < 16; ++repeat) {
    const base::Stopwatch watch;
    fixed_work(kRounds);
    least = std::min(least, watch.wall());
  }
  return kRounds / least.count();
}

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

}  // namespace

void fixed_work(std::uint64_t rounds) {
  std::uint64_t value = rounds;
  for (; rounds > 0; --rounds) value = base::Noise(value)();
  [[maybe_unused]] const volatile std::uint64_t kept = value;
}

StageKind cost_stage(base::Seconds time, const StageOptions& options) {
  const auto rounds = static_cast<std::uint64_t>(time.count() * options.agree_on_pace(rounds_per_second()));
  return {"", Content::bytes, 0, 0, [rounds](std::uint64_t) { return std::make_unique<CostStage>(rounds); }};
}

}  // namespace stallmap::stages
