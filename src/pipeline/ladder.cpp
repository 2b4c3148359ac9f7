#include "pipeline/ladder.hpp"

#include "io/fetch_probe.hpp"

namespace stallmap::pipeline {
namespace {

namespace name = core::run_probe;

/// Saving the results and ending MPI.
constexpr core::Seconds kEnding = std::chrono::milliseconds(200);

}  // namespace

Ladder::Ladder(probe::Session& session, const Request& request, const Sizes& sizes, Rig& rig, int nodes)
    : session_(&session),
      world_(&session.world()),
      request_(&request),
      sizes_(&sizes),
      rig_(&rig),
      nodes_(nodes) {}

void Ladder::climb(core::Seconds total, const StageTimes& stages) {
  stages_ = stages;
  std::vector<std::string> remaining = run_phases();
  if (!rig_->communicator) {
    for (const char* phase : {name::kNetwork, name::kGpuNetwork}) {
      session_->skip(phase, "one rank has nothing to all-reduce");
      std::erase(remaining, phase);
    }
  }
  for (; !remaining.empty(); remaining.erase(remaining.begin())) {
    const core::Seconds elapsed(world_->max(session_->elapsed().count()));
    if (const auto budget = next_budget(remaining, stages_, total - elapsed - kEnding)) {
      run_phase(remaining.front(), *budget);
    } else {
      session_->skip(remaining.front(), "the pipeline needed its time");
    }
  }
}

void Ladder::run_phase(const std::string& name, const probe::Budget& budget) {
  const auto measure = [&](const char* what, const std::function<probe::Result()>& probe) {
    session_->measure(name, std::string("measuring ") + what, probe);
  };
  StepParts parts = compute_and_reduce();
  if (name == name::kGpu) {
    parts.communicator = nullptr;
    measure(rig_->device->emulated() ? "the emulated step (G is an input)" : "G, the GPU step",
            [&] { return run_steps(budget, parts, &stages_.compute); });
  } else if (name == name::kNetwork) {
    parts.trainer = nullptr;
    measure("N, the all-reduce", [&] { return run_steps(budget, parts, &stages_.reduce); });
  } else if (name == name::kGpuNetwork) {
    measure("the step with its all-reduce", [&] { return run_steps(budget, parts); });
  } else if (name == name::kPrep) {
    measure("P, prep", [&] { return prep_alone(budget); });
  } else if (name == name::kFetch) {
    measure("F, fetch with a cold cache", [&] { return fetch_alone(budget); });
  } else if (name == name::kGpuNetworkPrep) {
    measure("the pipeline on samples in memory", [&] { return with_prep(budget, nullptr, nullptr); });
  } else {
    measure("the whole pipeline", [&] { return whole_pipeline(budget); });
  }
}

probe::Result Ladder::run_steps(const probe::Budget& budget, const StepParts& parts, core::Seconds* step_time) {
  StepRunner runner(*world_, parts);
  const bool warmed_up = probe::sample_in_lockstep(*world_, budget, runner);
  runner.drain();
  if (parts.batcher != nullptr) probe::finish(*world_, parts.batcher->workers(), "prep");
  if (parts.communicator != nullptr) {
    rig_->gradient->verify();
    rig_->gradient->clear();
  }
  if (step_time != nullptr) *step_time = core::Seconds(world_->max(runner.log().summary().step_seconds));

  probe::Result result = runner.log().result();
  result.backend =
      parts.communicator != nullptr ? parts.communicator->backend() : rig_->device->describe().kind;
  result.parameters = {{"warmed_up", std::int64_t{warmed_up ? 1 : 0}},
                       {"buckets", static_cast<std::int64_t>(parts.buckets)}};
  if (parts.trainer != nullptr && !rig_->device->emulated()) {
    result.parameters["gemm_size"] = static_cast<std::int64_t>(rig_->work.gemm_size);
    result.parameters["pass_floats"] = static_cast<std::int64_t>(rig_->work.pass_elements());
    result.parameters["memory_seconds"] = rig_->memory_time.count();
    result.parameters["layers"] = static_cast<std::int64_t>(rig_->work.layers);
  }
  return result;
}

probe::Result Ladder::prep_alone(const probe::Budget& budget) {
  const core::PrepRow row = prep::measure_prep(*world_, budget.target, rig_->prep);
  stages_.prep =
      core::Seconds(world_->max(row.seconds / static_cast<double>(row.samples))) * request_->batch_size;
  return {rig_->prep->stage->name,
          {{"held_samples", std::ssize(rig_->prep->held)}},
          {{"ranks", core::to_table(std::vector{row})}}};
}

probe::Result Ladder::fetch_alone(const probe::Budget& budget) {
  // A large job that reads flat out would disturb everyone else on the file system.
  constexpr int kMostNodesFlatOut = 16;
  constexpr double kTimesDemand = 4;
  std::optional<core::SamplesPerSecond> pace;
  if (nodes_ > kMostNodesFlatOut && !request_->saturate) {
    pace = kTimesDemand * static_cast<double>(request_->batch_size) / request_->step_time.count();
  }
  const core::FetchRow row =
      io::measure_fetch(*world_, budget.target, rig_->shard, request_->read_threads, pace);
  stages_.fetch = core::Seconds(world_->max(row.seconds / std::max(static_cast<double>(row.files), 1.0))) *
                  request_->batch_size;
  return {"pread", {{"pace_samples_per_s", pace.value_or(NAN)}}, {{"ranks", core::to_table(std::vector{row})}}};
}

probe::Result Ladder::with_prep(const probe::Budget& budget, const std::shared_ptr<io::ReadAhead>& files,
                                const core::Workers* readers) {
  Batcher batcher(rig_->prep, request_->batch_size, sizes_->ring_batches, files);
  StepParts parts = compute_and_reduce();
  parts.batcher = &batcher;
  parts.readers = readers;
  probe::Result result = run_steps(budget, parts);
  result.parameters["ring_batches"] = static_cast<std::int64_t>(sizes_->ring_batches);
  return result;
}

probe::Result Ladder::whole_pipeline(const probe::Budget& budget) {
  // The queues start empty on every rank at once, since full ones would flatter a short run.
  const auto files = std::make_shared<io::ReadAhead>(rig_->shard, sizes_->read_ahead_files);
  core::Workers readers(request_->read_threads,
                        [files](int /*index*/, const auto& stop) { files->fill(stop); });
  probe::Result result = with_prep(budget, files, &readers);
  probe::finish(*world_, readers, "a read");
  result.parameters["read_ahead_files"] = static_cast<std::int64_t>(sizes_->read_ahead_files);
  result.tables["reads"] = core::to_table(
      std::vector{files->ledger().row(world_->rank(), io::file_system_of(rig_->shard->path(0)))});
  return result;
}

StepParts Ladder::compute_and_reduce() const {
  return {rig_->trainer.get(), rig_->communicator.get(), rig_->gradient.get(), rig_->buckets,
          request_->overlap};
}

}  // namespace stallmap::pipeline
