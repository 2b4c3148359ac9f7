#include "stages/prep_probe.hpp"

#include "session/sampling.hpp"

namespace stallmap::stages {
namespace {

struct Shared {
  std::atomic<std::size_t> next_sample = 0;
  std::vector<PrepRow> by_thread;
};

PrepRow prepare_until(const base::Workers::StopFlag& stop, const PrepSetup& setup, std::size_t thread,
                      std::atomic<std::size_t>& next_sample) {
  const std::unique_ptr<Stage> stage = setup.stage.make(setup.seed + thread);
  // Each thread goes round its part of the batches, so that its writes miss the cache as the pipeline's do.
  const std::size_t places =
      setup.tensors->size() / setup.tensor_size / static_cast<std::size_t>(setup.threads);
  HeldReader held(setup.held, next_sample);
  PrepRow row;
  std::size_t late_tries = 0;
  const base::Seconds waited = base::thread_cpu_wait();
  const base::Stopwatch watch;
  do {
    const data::Sample& sample = held.next();
    const std::size_t place = thread * places + static_cast<std::size_t>(row.samples) % places;
    if (const Flaw flaw = stage->prepare(sample, setup.tensor(place)); flaw != Flaw::none) {
      setup.skipped->add(name_of(flaw), sample.name);
    } else {
      ++row.samples;
      row.bytes += std::ssize(sample.bytes);
    }
  } while (!stop || held.has_hardly_begun(watch.wall()) ||
           (row.samples == 0 && ++late_tries < 4 * setup.held.samples.size()));
  row.seconds = watch.wall().count();
  row.cpu_seconds = (watch.cpu() + stage->take_outside_cpu()).count();
  row.cpu_wait_seconds = (base::thread_cpu_wait() - waited + stage->take_outside_cpu_wait()).count();
  const data::Unpacker::Spent more = held.correction();
  row.seconds += more.wall.count();
  row.cpu_seconds += more.cpu.count();
  row.cpu_wait_seconds = std::max(row.cpu_wait_seconds + (more.wall - more.cpu).count(), 0.0);
  return row;
}

}  // namespace

void skip_flawed(const PrepSetup& setup, Flaw flaw, std::string_view name, std::size_t in_a_row) {
  constexpr std::size_t kMostInARow = 2000;
  setup.skipped->add(name_of(flaw), name);
  if (in_a_row == kMostInARow)
    throw base::MeasurementError(std::to_string(in_a_row) +
                                 " samples in a row could not be decoded; has the data changed?");
}

StageKind open_stage(world::World& world, const std::string& name, const std::string& python, bool pickled) {
  // A worker's time-out must come before the job's, which knows nothing of its traceback.
  return stage_kind(name, {python, 0.7 * world.timeout(),
                           [&](double pace) { return 1 / world.low_median(1 / pace); }, pickled});
}

void get_ready(world::World& world, const PrepSetup& setup) {
  session::off_main_thread(world, "the prep workers to start",
                           [stage = setup.stage, threads = setup.threads,
                            sample = setup.held.samples.empty() ? data::Sample{} : setup.held.samples.front()](
                               const auto& /*stop*/) {
                             stage.reserve(threads, sample.bytes);
                             return true;
                           });
}

PrepRow measure_prep(world::World& world, base::Seconds duration,
                     const std::shared_ptr<const PrepSetup>& setup) {
  get_ready(world, *setup);
  const auto shared = std::make_shared<Shared>();
  shared->by_thread.resize(static_cast<std::size_t>(setup->threads));
  session::run_threads(world, duration, setup->threads, "prep",
                       [=](int index, const base::Workers::StopFlag& stop) {
                         const auto thread = static_cast<std::size_t>(index);
                         shared->by_thread[thread] = prepare_until(stop, *setup, thread, shared->next_sample);
                       });
  PrepRow total{.rank = world.rank(), .threads = setup->threads, .cpu_wait_seconds = 0};
  for (const PrepRow& row : shared->by_thread) {
    total.seconds += row.seconds / setup->threads;
    total.samples += row.samples;
    total.bytes += row.bytes;
    total.cpu_seconds += row.cpu_seconds;
    total.cpu_wait_seconds += row.cpu_wait_seconds;
  }
  return total;
}

}  // namespace stallmap::stages
