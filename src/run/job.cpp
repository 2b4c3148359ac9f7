#include "run/job.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "run/ladder.hpp"
#include "workload/export.hpp"
#include "workload/judge.hpp"
#include "workload/preview.hpp"
#include "workload/thresholds.hpp"

namespace stallmap::run {

RunJob::RunJob(session::Session& session, workload::Request request,
               std::optional<base::OutputFile> workload_file)
    : session_(&session),
      world_(&session.world()),
      request_(std::move(request)),
      workload_file_(std::move(workload_file)) {}

void RunJob::run() {
  begin();
  session_->record().probe(workload::kDataProbe).status = record::probe_status::kRunning;
  for (const std::string& phase : run_phases()) session_->record().probe(phase);

  if (request_.checkpoint) session_->record().probe(run_probe::kCheckpoint);
  if (const std::string problem = grouping_problem(); !problem.empty()) throw base::UsageError(problem);

  const workload::DataSet data = workload::obtain_data_set(*session_, request_, placement_, scratch_);
  const stages::StageKind stage = workload::open_stage(*session_, request_, data);
  workload::Preview preview;
  world_->agree("reading the first samples", [&] {
    preview = workload::preview_samples(*world_, request_, data, stage,
                                        workload::part_of_time(*world_, request_, 0.06));
  });
  const Sizes sizes = size_for(data, preview.tensor_size);
  if (const std::string problem = memory_problem(sizes); !problem.empty()) throw base::UsageError(problem);

  Training training;
  const StageTimes stages = build(training, data, sizes, stage, std::move(preview));
  const base::Seconds total = settle_time(stages);
  workload::store_data_set(*session_, data);
  write_workload();
  Ladder(*session_, request_, sizes, training, placement_).climb(total, stages);
  workload::store_data_set(*session_, data);
  if (training.communicator) world_->agree("closing the communicator", [&] { training.communicator->close(); });
}

std::vector<record::Finding> RunJob::dry_run() {
  begin();
  std::string problem;
  const workload::DataSet data = workload::dry_run_data_set(*session_, request_, problem);
  const stages::StageKind stage = workload::open_stage(*session_, request_, data);
  base::Bytes tensor_size = workload::expected_tensor_size(request_, stage, data.samples.payload_size);
  if (problem.empty()) {
    if (!data.synthetic) problem = try_samples(data, stage, tensor_size);
    workload::store_data_set(*session_, data);
  }
  if (request_.loop) plan_loader(data);
  write_workload();
  std::vector<record::Finding> findings;
  for (const auto& [kind, why] : {std::pair("data_unusable", problem),
                                  {"too_large", memory_problem(size_for(data, tensor_size))},
                                  {"cannot_run", grouping_problem()},
                                  {"cannot_run", checkpoint_problem()}}) {
    if (!why.empty()) findings.push_back(session::refusal(kind, why).front());
  }
  return findings;
}

std::string RunJob::grouping_problem() const {
  try {
    const std::vector<std::string> hosts(static_cast<std::size_t>(world_->size()));
    for (const transport::StepCollective& entry : request_.collectives)
      static_cast<void>(entry.group.members(0, hosts));
  } catch (const base::UsageError& error) {
    return error.what();
  }
  return "";
}

std::string RunJob::checkpoint_problem() {
  if (!request_.checkpoint) return "";
  std::optional<Checkpoints> checkpoints;  // It keeps the folder until every rank has tried it.
  std::string problem;
  try {
    checkpoints.emplace(*world_, *request_.checkpoint, 0, request_.batch_size);
  } catch (const base::UsageError& error) {
    problem = error.what();
  }
  for (const std::string& theirs : world_->all_gather(problem)) {
    if (!theirs.empty()) return theirs;
  }
  return "";
}

void RunJob::begin() {
  world_->agree("looking at the nodes", [&] {
    placement_ = world::find_placement(*world_, session_->record());
    choice_ = session::choose_device(*world_, request_.device);
  });
  const bool fixed_work = request_.sample_work && choice_.cuda;
  if (request_.sample_work && !choice_.cuda && !request_.step_time_given) {
    throw base::UsageError(
        "an emulated device cannot turn --flops-per-sample into a time; give --step-time too, or run on a GPU");
  }
  if (fixed_work) {
    request_.step_time = {};  // until the GPU has run the work
    session_->record().settings.erase("step_seconds");
  }
  if (request_.time) check_time(*request_.time, request_.step_time, choice_.cuda);
  const base::Seconds time = request_.time.value_or(default_time({.compute = request_.step_time}));
  session_->set_total_time(time);
  record::Attributes& settings = session_->record().settings;
  settings["time_seconds"] = time.count();
  choice_.store(settings);
  settings["gpu_rate_is_input"] = std::int64_t{fixed_work ? 0 : 1};
}

Sizes RunJob::size_for(const workload::DataSet& data, base::Bytes tensor_size) {
  const Sizes sizes(request_, tensor_size, data.samples, placement_.rank.cpu_allowance);
  record::Attributes& settings = session_->record().settings;
  settings["prep_threads"] = std::int64_t{sizes.prep_threads};
  settings["tensor_bytes"] = static_cast<std::int64_t>(tensor_size);
  settings["memory_bytes_per_rank"] = std::ceil(world_->max(memory_needed(sizes)));
  return sizes;
}

double RunJob::memory_needed(const Sizes& sizes) const {
  double bytes = sizes.host_memory;
  if (choice_.cuda || world_->size() == 1) return bytes;
  for (const transport::StepCollective& entry : request_.collectives)
    bytes += 2 * static_cast<double>(entry.bytes);
  return bytes;
}

std::string RunJob::memory_problem(const Sizes& sizes) const {
  const double needed = memory_needed(sizes) * static_cast<double>(placement_.node.ranks);
  const auto memory = static_cast<double>(placement_.node.memory_bytes);
  if (needed < 0.9 * memory) return "";
  return fmt::format(
      "{} would need {} of memory, and the job has {} on the node; lower --batch-size or --gradient-size, or "
      "ask for more memory",
      base::counted(static_cast<std::size_t>(placement_.node.ranks), "rank"), base::format_size(needed),
      base::format_size(memory));
}

StageTimes RunJob::estimate(const workload::Preview& preview, const Sizes& sizes) const {
  const double cpus = std::min<double>(sizes.prep_threads, std::max(placement_.rank.cpu_allowance, 1.0));
  StageTimes stages{.compute = request_.step_time,
                    .prep = preview.prep_time / cpus * request_.batch_size,
                    .fetch = preview.read_time / request_.read_threads * request_.batch_size};
  if (const std::optional<workload::Loop>& loop = request_.loop) {
    stages.workers = loop->workers;
    stages.pauses = base::Seconds(loop->host_time.of(world_->rank()) + loop->unseen_time +
                                  loop->sample_wait.of(world_->rank()) *
                                      static_cast<double>(request_.batch_size) / sizes.prep_threads);
  }
  return stages;
}

std::string RunJob::try_samples(const workload::DataSet& data, const stages::StageKind& stage,
                                base::Bytes& tensor_size) {
  std::string problem;
  try {
    if (world_->is_root()) {
      const workload::Preview preview = workload::preview_alone(
          *world_, request_, data, stage, workload::part_of_time(*world_, request_, 0.01));
      tensor_size = preview.tensor_size;
      const StageTimes stages =
          estimate(preview, Sizes(request_, tensor_size, data.samples, placement_.rank.cpu_allowance));
      if (request_.time) check_time_for_stages(*request_.time, session_->elapsed(), stages);
      session_->record().settings["time_seconds"] = request_.time.value_or(default_time(stages)).count();
    }
  } catch (const base::Error& error) {
    problem = error.what();
  }
  return world_->broadcast(problem);
}

std::uint64_t RunJob::samples_in_epoch(const workload::DataSet& data) const {
  if (request_.loop && request_.loop->epoch_steps > 0)
    return static_cast<std::uint64_t>(request_.loop->epoch_steps.value() * world_->size()) *
           request_.batch_size;
  // A scratch set, or a part of a huge one, is not an epoch.
  const bool listed_all = !data.synthetic && data.complete;
  return listed_all ? data.samples.count() : std::max(request_.spec.samples(), data.samples.count());
}

LoaderPlan RunJob::plan_loader(const workload::DataSet& data) {
  const workload::Loop& loop = request_.loop.value();
  const std::size_t in_step = request_.batch_size * static_cast<std::size_t>(world_->size());
  LoaderPlan plan{.workers = static_cast<std::size_t>(loop.workers),
                  .prefetch = request_.prefetch,
                  .batch_size = request_.batch_size,
                  .epoch_steps = loop.epoch_steps == 0 ? 0 : base::divide_up(samples_in_epoch(data), in_step),
                  .cached_share = loop.cached_share,
                  .sample_wait = base::Seconds(loop.sample_wait.of(world_->rank()))};
  record::Attributes& settings = session_->record().settings;
  settings["epoch_steps"] = record::whole(plan.epoch_steps);
  const double files =
      static_cast<double>(request_.spec.sample_size) / static_cast<double>(data.samples.mean_size);
  if (request_.sample_size_is_known && !data.synthetic && data.samples.arrangement.format->as_stored() &&
      files > workload::threshold::kUnlikeSamples)
    settings["reads_per_sample"] = plan.reads_per_sample = files;
  return plan;
}

void RunJob::write_workload() {
  world_->on_root([&] {
    if (workload_file_) {
      record::Attributes& settings = session_->record().settings;
      workload_file_->write(workload::workload_yaml(request_.resolved, settings));
      settings["workload_written"] = workload_file_->path();
    }
    return std::string();
  });
}

StageTimes RunJob::build(Training& training, const workload::DataSet& data, const Sizes& sizes,
                         const stages::StageKind& stage, workload::Preview preview) {
  training.files = workload::open_rank_files(*world_, request_, data);
  StageTimes stages = estimate(preview, sizes);
  stages.prep = base::Seconds(world_->max(stages.prep.count()));
  stages.fetch = base::Seconds(world_->max(stages.fetch.count()));
  stages.pauses = base::Seconds(world_->max(stages.pauses.count()));
  if (request_.loop) training.loader = plan_loader(data);

  if (request_.checkpoint) {
    world_->agree("preparing for checkpoints", [&] {
      training.checkpoints.emplace(*world_, *request_.checkpoint, samples_in_epoch(data), request_.batch_size);
    });
  }
  world_->agree("setting up the device", [&] {
    training.device = session::open_device(*session_, choice_, placement_);
    const std::uint64_t seed = request_.seed + (static_cast<std::uint64_t>(world_->rank()) << 32U);
    training.prep = std::make_shared<stages::PrepSetup>(
        stages::PrepSetup{stage, sizes.tensor, sizes.prep_threads, seed, std::move(preview.held),
                          training.device->allocate_staging(sizes.ring_batches * sizes.batch), data.skipped});
    stages::get_ready(*world_, *training.prep);
    if (world_->size() > 1)
      training.traffic =
          std::make_unique<transport::StepTraffic>(*world_, *training.device, request_.collectives);
    training.buckets = training.traffic ? training.traffic->buckets() : 1;
    training.trainer = training.device->make_trainer(sizes.batch, training.buckets);
    stages.compute = request_.step_time = size_work(*world_, training, request_);
  });
  record::RunRecord& record = session_->record();
  record.settings["step_seconds"] = request_.step_time.count();
  if (request_.time && request_.sample_work) check_time(*request_.time, request_.step_time, choice_.cuda);

  record.environment.merge(training.device->describe().libraries);
  if (training.traffic) {
    world_->agree("connecting the ranks", [&] {
      training.communicator =
          choice_.cuda ? transport::connect_nccl(*world_) : transport::connect_ring(*world_);
      training.traffic->join(*training.communicator);
      const auto times = training.traffic->estimate_time(*training.communicator);
      stages.reduce = times.whole;
      training.exposed_share = times.exposed / times.whole;
      training.traffic->clear();
    });
    record.environment.merge(training.communicator->libraries());
  }
  return stages;
}

base::Seconds RunJob::settle_time(const StageTimes& stages) {
  const base::Seconds elapsed = session_->agreed_elapsed();
  if (request_.time) check_time_for_stages(*request_.time, elapsed, stages);
  const base::Seconds total = request_.time.value_or(default_time(stages));
  session_->set_total_time(total);
  session_->record().settings["time_seconds"] = total.count();
  const bool longer = !request_.time && total > workload::kUsualTime;
  session_->announce(fmt::format(
      "{} on {}; this takes {}{}", base::counted(static_cast<std::size_t>(world_->size()), "rank"),
      base::counted(static_cast<std::size_t>(placement_.nodes), "node"), base::format_duration(total),
      longer ? ", not the usual 60 s, because the steps are slow" : ""));
  return total;
}

}  // namespace stallmap::run
