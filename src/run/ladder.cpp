#include "run/ladder.hpp"

#include <utility>

#include "attribution/judge/thresholds.hpp"
#include "io/data/fetch_probe.hpp"
#include "io/data/s3/location.hpp"
#include "run/batcher.hpp"
#include "session/device_choice.hpp"

namespace stallmap::run {
namespace {

namespace name = run_probe;

/// Saving the results and ending MPI.
constexpr base::Seconds kEnding = std::chrono::milliseconds(200);

/// A larger job that read flat out would disturb everyone else on the file system.
constexpr int kMostNodesFlatOut = 16;

/// What the model of the step needs to know of its collectives.
void describe_traffic(const workload::Request& request, double exposed_share, record::Attributes& parameters) {
  std::int64_t calls = 0;
  bool rings = true;
  for (const transport::StepCollective& entry : request.collectives) {
    calls += static_cast<std::int64_t>(entry.count);
    rings = rings && entry.group == transport::Grouping{} && entry.collective != base::Collective::alltoall;
  }
  const bool early = !transport::TrafficPlan(request.collectives, true).calls.front().waits;
  parameters.insert({{"exposed_share", exposed_share},
                     {"calls", calls},
                     {"starts_with_step", std::int64_t{early ? 1 : 0}},
                     {"rings_over_all", std::int64_t{rings ? 1 : 0}}});
}

}  // namespace

Ladder::Ladder(session::Session& session, const workload::Request& request, const Sizes& sizes,
               Training& training, const world::Placement& placement)
    : session_(&session),
      world_(&session.world()),
      request_(&request),
      sizes_(&sizes),
      training_(&training),
      nodes_(placement.nodes),
      trials_(session.world(), request, training, placement) {}

void Ladder::climb(base::Seconds total, const StageTimes& stages) {
  stages_ = stages;
  total_ = total;
  std::vector<std::string> remaining = run_phases();
  if (!training_->communicator) {
    for (const char* phase : {name::kNetwork, name::kGpuNetwork}) {
      session_->skip(phase, "one rank has nothing to all-reduce");
      std::erase(remaining, phase);
    }
  }
  for (; !remaining.empty(); remaining.erase(remaining.begin())) {
    if (remaining.front() == name::kGpuNetworkPrep) run_trials();
    if (remaining.front() == name::kGpuNetworkPrep && request_->loop) {
      session_->skip(remaining.front(), "the workers' own times tell storage from prep");
    } else if (const auto budget = next_budget(remaining, stages_, time_left())) {
      run_phase(remaining.front(), *budget);
    } else {
      session_->skip(remaining.front(), "the pipeline needed its time");
    }
  }
}

base::Seconds Ladder::time_left() const {
  return total_ - session_->agreed_elapsed() - kEnding;
}

void Ladder::attempt(const char* name, const std::string& what,
                     const std::function<session::Result(base::Seconds)>& trial) {
  // Without the links, a network verdict would have no host.
  if (const auto time = trial_time(total_, time_left(), stages_, std::string_view(name) == name::kLinks)) {
    session_->measure(name, "trying " + what, [&] { return trial(*time); });
  } else {
    session_->skip(name, "the pipeline needed its time");
  }
}

void Ladder::run_trials() {
  const base::Seconds step = std::max(synchronous_, stages_.compute);
  const auto steps_for = [](base::Seconds time, base::Seconds sample) {
    return session::Budget{time, time + 2 * sample, 2, 1, sample};
  };
  // The most useful come first, since the time may not reach to all.
  const bool exposed = step > 1.08 * stages_.compute;
  if (exposed && nodes_ >= 3) {
    attempt(name::kLinks, "each node's link", [&](base::Seconds time) {
      return trials_.links(2 * time, stages_.reduce, session_->record().ranks);
    });
  }
  const bool loader_is_late =
      request_->loop && stages_.data() > (request_->loop->workers > 0 ? 0.8 : 0.1) * step;
  if (stages_.fetch > 0.8 * step || (loader_is_late && stages_.fetch > stages_.prep / 2)) {
    attempt(name::kMoreReaders, "more read threads", [&](base::Seconds time) {
      return trials_.more_readers(time, stages_.fetch / request_->batch_size);
    });
    if (reads_block_ && world_->max(data::in_object_store(request_->data) ? 1 : 0) == 0 &&
        training_->files->arrangement.whole_files() && request_->reading.method != data::ReadMethod::cached &&
        nodes_ <= kMostNodesFlatOut)
      attempt(name::kCachedReads, "reads of cached files",
              [&](base::Seconds time) { return trials_.cached_reads(time); });
  }
  // A replay of the workers' own times answers what the other trials would.
  if (request_->loop) return;
  if (stages_.prep > 0.8 * step) {
    if (world_->max(trials_.possible_prep_threads(prep_blocked_) - training_->prep->threads) > 0) {
      attempt(name::kMorePrepThreads, "more prep threads",
              [&](base::Seconds time) { return trials_.more_prep_threads(time, prep_blocked_); });
    }
    if (world_->min(training_->prep->threads) * world_->size() >= 4 * nodes_) {
      attempt(name::kOnePrepThread, "prep on one thread",
              [&](base::Seconds time) { return trials_.one_prep_thread(time); });
    }
  }
  if (exposed && !request_->overlap) {
    StepParts parts = compute_and_reduce();
    parts.overlap = true;
    attempt(name::kOverlapped, "the step with overlap",
            [&](base::Seconds time) { return run_steps(steps_for(time, step), parts); });
  }
  if (nodes_ > 1) {
    attempt(name::kFetchNetwork, "reads and the all-reduce together",
            [&](base::Seconds time) { return reduce_beside_reads(steps_for(time, stages_.reduce)); });
  }
}

session::Result Ladder::reduce_beside_reads(const session::Budget& budget) {
  const auto ledger = std::make_shared<data::ReadLedger>();
  base::Workers readers(request_->read_threads,
                        data::read_and_discard(training_->files, ledger, request_->read_threads, read_pace()));
  StepParts parts = compute_and_reduce();
  parts.trainer = nullptr;
  parts.readers = &readers;
  session::Result result = run_steps(budget, parts);
  result.tables["reads"] = record::to_table(std::vector{ledger->row(world_->rank(), *training_->files)});
  return result;
}

void Ladder::run_phase(const std::string& name, const session::Budget& budget) {
  const auto measure = [&](const char* what, const std::function<session::Result()>& probe) {
    session_->measure(name, std::string("measuring ") + what, probe);
  };
  StepParts parts = compute_and_reduce();
  if (name == name::kGpu) {
    parts.communicator = nullptr;
    measure(training_->device->emulated() ? "the emulated GPU step" : "the GPU step",
            [&] { return run_steps(budget, parts, &stages_.compute); });
  } else if (name == name::kNetwork) {
    parts.trainer = nullptr;
    measure("the all-reduce", [&] {
      session::Result result = run_steps(budget, parts, &stages_.reduce);
      describe_traffic(*request_, training_->exposed_share, result.parameters);
      result.parameters["wire_bytes_per_step"] = world_->sum(training_->traffic->wire_bytes()) / nodes_;
      result.parameters["latency_seconds"] = trials_.reduce_latency().count();
      return result;
    });
  } else if (name == name::kGpuNetwork) {
    measure("the step with its all-reduce", [&] { return run_steps(budget, parts, &synchronous_); });
  } else if (name == name::kPrep) {
    measure("prep", [&] { return prep_alone(budget); });
  } else if (name == name::kFetch) {
    measure("reads from storage, with a cold cache", [&] { return fetch_alone(budget); });
  } else if (name == name::kGpuNetworkPrep) {
    measure("the pipeline on samples in memory", [&] { return with_prep(budget, nullptr, nullptr); });
  } else {
    if (training_->checkpoints) return pipeline_with_checkpoints(budget);
    may_try_prefetch_ = !request_->loop && budget.target > 80 * budget.expected_sample;
    measure("the whole pipeline", [&] { return whole_pipeline(budget, sizes_->read_ahead_files); });
    if (!bursty_) return;
    session_->measure(name::kDeeperPrefetch, "trying a deeper prefetch", [&] {
      const base::Seconds time = time_left();
      return whole_pipeline({time, time * 1.1, 1, 2, budget.expected_sample},
                            kDeeperPrefetch * sizes_->read_ahead_files);
    });
  }
}

void Ladder::pipeline_with_checkpoints(const session::Budget& budget) {
  Checkpoints& checkpoints = training_->checkpoints.value();
  // Where the interval is longer than the run, one is written after the last step.
  const double expected =
      budget.target / budget.expected_sample / static_cast<double>(checkpoints.every_steps());
  const double needed_steps = budget.warm_up_samples + budget.least_samples + 2;
  const base::Seconds spare =
      std::max(budget.target - needed_steps * budget.expected_sample, budget.target / 8);
  const double among_those = std::max(needed_steps / static_cast<double>(checkpoints.every_steps()), 1.0);
  const base::Seconds limit = std::min({budget.target / 4, spare / among_those, world_->timeout() / 4});
  checkpoints.set_limit(limit);

  session_->measure(name::kPipeline, "measuring the whole pipeline", [&] {
    return whole_pipeline(budget.part(1 - (expected < 2 ? 1.25 : 0.25) * limit / budget.target),
                          sizes_->read_ahead_files);
  });
  session_->measure(name::kCheckpoint, "measuring a checkpoint", [&] {
    checkpoints.make_sure_of_one();
    checkpoints.restore(limit / 4);
    return checkpoints.result();
  });
}

session::Result Ladder::run_steps(const session::Budget& budget, const StepParts& parts,
                                  base::Seconds* step_time) {
  StepRunner runner(*world_, parts);
  const double first_part = std::exchange(may_try_prefetch_, false) ? 0.7 : 1;
  const bool warmed_up = session::sample_in_lockstep(*world_, budget.part(first_part), runner);
  if (first_part < 1) {
    // Waiting for reads that keep up on average means that they come in bursts. The rest of the time then goes
    // to a trial.
    const record::StepSummaryRow mean = runner.log().summary();
    const bool waits = std::min(mean.data_wait_seconds, mean.starved_seconds) > 0.08 * mean.step_seconds;
    bursty_ = world_->max(waits && stages_.fetch.count() < 0.8 * mean.step_seconds ? 1 : 0) > 0;
    if (!bursty_) session::sample_in_lockstep(*world_, budget.part(1 - first_part), runner);
  }
  runner.drain();
  if (parts.readers != nullptr) parts.readers->request_stop();
  if (parts.batcher != nullptr)
    session::finish(*world_, parts.batcher->workers(), parts.loop != nullptr ? parts.a_read : "prep");
  if (parts.readers != nullptr) session::finish(*world_, *parts.readers, training_->files->a_read());
  if (parts.trainer != nullptr) session::check_gemms(*world_, *parts.trainer);
  if (parts.communicator != nullptr) {
    training_->traffic->verify();
    training_->traffic->clear();
  }
  if (step_time != nullptr) *step_time = base::Seconds(world_->max(runner.log().summary().step_seconds));

  session::Result result = runner.log().result();
  result.backend =
      parts.communicator != nullptr ? parts.communicator->backend() : training_->device->describe().kind;
  result.parameters = {{"warmed_up", std::int64_t{warmed_up ? 1 : 0}},
                       {"buckets", static_cast<std::int64_t>(parts.buckets)}};
  if (parts.batcher != nullptr) result.parameters["sleeps_for_batches"] = std::int64_t{1};
  if (parts.trainer != nullptr && !training_->device->emulated()) {
    result.parameters["gpu_memory_bytes"] =
        world_->min(static_cast<double>(training_->device->describe().memory_bytes));
    result.parameters["gemm_size"] = static_cast<std::int64_t>(training_->work.gemm_size);
    result.parameters["pass_floats"] = static_cast<std::int64_t>(training_->work.pass_elements());
    result.parameters["memory_seconds"] = training_->memory_time.count();
    result.parameters["layers"] = static_cast<std::int64_t>(training_->work.layers);
  }
  return result;
}

session::Result Ladder::prep_alone(const session::Budget& budget) {
  const stages::PrepRow row = stages::measure_prep(*world_, budget.target, training_->prep);
  prep_blocked_ = row.blocked_share();
  stages_.prep =
      base::Seconds(world_->max(row.seconds / static_cast<double>(row.samples))) * request_->batch_size;
  return {training_->prep->stage.name,
          {{"held_samples", std::ssize(training_->prep->held.samples)}},
          {{"ranks", record::to_table(std::vector{row})}}};
}

std::optional<base::SamplesPerSecond> Ladder::read_pace() const {
  constexpr double kTimesDemand = 4;
  if (nodes_ <= kMostNodesFlatOut || request_->saturate) return std::nullopt;
  return kTimesDemand * static_cast<double>(request_->batch_size) / request_->step_time.count();
}

session::Result Ladder::fetch_alone(const session::Budget& budget) {
  const std::optional<base::SamplesPerSecond> pace = read_pace();
  const data::FetchRow row =
      data::measure_fetch(*world_, budget.target, training_->files, request_->read_threads, pace);
  reads_block_ =
      world_->max(row.cpu_seconds + row.cpu_wait_seconds > attribution::threshold::kMainPart * row.read_seconds
                      ? 0
                      : 1) > 0;
  // The probe can end before a large bundle is whole.
  const data::Arrangement& stored = training_->files->arrangement;
  const double samples = stored.format->bundles
                             ? static_cast<double>(row.bytes) / static_cast<double>(stored.sample_bytes)
                             : static_cast<double>(row.files);
  stages_.fetch = base::Seconds(world_->max(row.seconds / std::max(samples, 1.0))) * request_->batch_size;
  return {
      "pread", {{"pace_samples_per_s", pace.value_or(NAN)}}, {{"ranks", record::to_table(std::vector{row})}}};
}

session::Result Ladder::with_prep(const session::Budget& budget, const std::shared_ptr<data::ReadAhead>& files,
                                  base::Workers* readers) {
  stages::get_ready(*world_, *training_->prep);
  Batcher batcher(training_->prep, request_->batch_size, sizes_->ring_batches, files);
  StepParts parts = compute_and_reduce();
  parts.batcher = &batcher;
  parts.readers = readers;
  parts.a_read = training_->files->a_read();
  if (readers != nullptr && training_->checkpoints) parts.checkpoints = &training_->checkpoints.value();
  session::Result result = run_steps(budget, parts);
  result.parameters["ring_batches"] = static_cast<std::int64_t>(sizes_->ring_batches);
  return result;
}

session::Result Ladder::whole_pipeline(const session::Budget& budget, std::size_t read_ahead_files) {
  if (request_->loop) return with_workers(budget);
  // The queues start empty on every rank at once, since full ones would flatter a short run.
  const auto files =
      std::make_shared<data::ReadAhead>(training_->files, read_ahead_files, sizes_->prep_threads);
  base::Workers readers(request_->read_threads,
                        [files](int /*index*/, const auto& stop) { files->fill(stop); });
  session::Result result = with_prep(budget, files, &readers);
  result.parameters["read_ahead_files"] = static_cast<std::int64_t>(read_ahead_files);
  result.tables["reads"] = record::to_table(std::vector{files->reads(world_->rank())});
  return result;
}

session::Result Ladder::with_workers(const session::Budget& budget) {
  const LoaderPlan& plan = training_->loader.value();
  stages::get_ready(*world_, *training_->prep);
  const base::Seconds warming = plan.cached_share > 0 ? budget.target / 50 : base::Seconds(0);
  WorkerLoader loader(training_->prep, plan, training_->files,
                      plan.cached_share > 0 ? trials_.warm_files(warming) : nullptr);
  TrainingLoop loop(*world_, request_->loop.value(), loader, *training_->trainer, training_->work,
                    request_->seed);
  StepParts parts = compute_and_reduce();
  parts.batcher = &loader;
  parts.readers = &loader.workers();
  parts.a_read = training_->files->a_read();
  parts.loop = &loop;
  if (training_->checkpoints) parts.checkpoints = &training_->checkpoints.value();
  session::Result result = run_steps(budget.part(1 - warming / budget.target), parts);
  result.tables["reads"] = record::to_table(std::vector{loader.reads(world_->rank())});
  return result;
}

StepParts Ladder::compute_and_reduce() const {
  return {training_->trainer.get(), training_->communicator.get(), training_->traffic.get(), training_->buckets,
          request_->overlap};
}

}  // namespace stallmap::run
