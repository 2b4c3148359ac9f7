#include "watch/gpu_log.hpp"

#include <condition_variable>
#include <mutex>

#include "base/error.hpp"
#include "session/telemetry_log.hpp"

namespace stallmap::watch {

struct GpuLog::State {
  explicit State(std::size_t cap) : log(cap) {}

  void read(const record::RankRow& rank, base::Seconds period, const base::Workers::StopFlag& stop) {
    const auto monitor =
        device::open_monitor({.kind = "cuda", .uuid = rank.gpu_uuid, .pci_address = rank.gpu_pci_address});
    const record::TelemetryRow first = monitor->totals();
    record::TelemetryRow latest = first;
    const base::Stopwatch clock;
    base::Seconds totalled(0);
    std::condition_variable_any never;
    for (std::int64_t count = 1; !stop; ++count) {
      const device::GpuReading reading = monitor->read();
      // The counters take many calls.
      if (count <= 4 || count % 8 == 0) {
        latest = monitor->totals();
        totalled = clock.wall();
      }
      std::unique_lock lock(mutex);
      log.add(clock.wall(), reading);
      summary = log.summary(first, latest, totalled);
      never.wait_for(lock, stop.token, count < 4 ? period / 4 : period, [] { return false; });
    }
  }

  std::mutex mutex;
  session::TelemetryLog log;
  record::TelemetryRow summary{.problem = "NVML did not answer"};
};

GpuLog::GpuLog(const record::RankRow& rank, std::size_t cap, base::Seconds period)
    : rank_(rank.rank),
      state_(std::make_shared<State>(cap)),
      reader_(1, [state = state_, rank, period](int /*index*/, const base::Workers::StopFlag& stop) {
        try {
          state->read(rank, period, stop);
        } catch (const base::Error& error) {
          const std::lock_guard lock(state->mutex);
          state->summary.problem = error.what();
        }
      }) {}

record::TelemetryRow GpuLog::summary() const {
  const std::lock_guard lock(state_->mutex);
  record::TelemetryRow row = state_->summary;
  row.rank = rank_;
  return row;
}

std::vector<record::TelemetrySampleRow> GpuLog::samples() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<record::TelemetrySampleRow> rows = state_->log.samples();
  for (record::TelemetrySampleRow& row : rows) row.rank = rank_;
  return rows;
}

}  // namespace stallmap::watch
