#include "session/telemetry.hpp"

#include <algorithm>

#include "base/workers.hpp"
#include "session/telemetry_log.hpp"

namespace stallmap::session {
namespace {

constexpr base::Seconds kFirstReading = std::chrono::milliseconds(30);
constexpr base::Seconds kPeriod = std::chrono::milliseconds(125);
constexpr base::Seconds kPatience = std::chrono::seconds(5);

struct Watch {
  explicit Watch(std::size_t cap) : log(cap) {}
  TelemetryLog log;
  record::TelemetryRow summary;
  std::atomic<bool> begun = false;
};

}  // namespace

struct Telemetry::Source {
  Open open;
  std::unique_ptr<device::Monitor> monitor{};
  std::string problem{};

  void sample(Watch& watch, const base::Workers::StopFlag& stop) {
    try {
      if (!monitor && problem.empty()) monitor = open();
    } catch (const base::Error& error) {
      problem = error.what();
    }
    watch.summary.problem = problem;
    if (!monitor) return;
    const record::TelemetryRow before = monitor->totals();
    watch.begun = true;
    const base::Stopwatch clock;
    for (base::Seconds next = kFirstReading; !stop;
         std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
      if (clock.wall() < next) continue;
      watch.log.add(clock.wall(), monitor->read());
      next = clock.wall() + kPeriod;
    }
    watch.summary = watch.log.summary(before, monitor->totals(), clock.wall());
  }
};

Telemetry::Telemetry(Open open) : source_(std::make_shared<Source>(Source{std::move(open)})) {}

Result Telemetry::watch(world::World& world, const std::function<Result()>& probe) {
  const auto watch =
      std::make_shared<Watch>(std::clamp<std::size_t>(20'000 / static_cast<std::size_t>(world.size()), 4, 256));
  base::Workers sampler(hung_ ? 0 : 1, [watch, source = source_](int /*index*/, const auto& stop) {
    source->sample(*watch, stop);
  });
  const auto await = [&](const std::function<bool()>& ready) {
    const base::TimePoint deadline = base::now() + std::min(kPatience, world.timeout() / 2);
    world.wait("NVML", world::WaitOn::this_rank,
               [&] { return base::Poll{.done = ready() || base::now() > deadline}; });
    return ready();
  };
  // The counters must be read before the work begins, or its first errors would be missed.
  await([&] { return watch->begun || sampler.finished(); });
  Result result = probe();
  sampler.request_stop();
  hung_ = hung_ || !(watch->begun ? await([&] { return sampler.finished(); }) : sampler.finished());

  record::TelemetryRow summary;
  std::vector<record::TelemetrySampleRow> samples;
  if (hung_) {
    summary.problem = "NVML did not answer";
  } else {
    summary = watch->summary;
    samples = watch->log.samples();
  }
  summary.rank = world.rank();
  for (record::TelemetrySampleRow& sample : samples) sample.rank = world.rank();
  result.tables["telemetry"] = record::to_table(std::vector{summary});
  result.tables["telemetry_samples"] = record::to_table(samples);
  return result;
}

}  // namespace stallmap::session
