#include "pipeline/run_job.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "pipeline/ladder.hpp"
#include "pipeline/survey.hpp"

namespace stallmap::pipeline {

RunJob::RunJob(probe::Session& session, Request request)
    : session_(&session), world_(&session.world()), request_(std::move(request)) {}

void RunJob::run() {
  begin();
  session_->record().probe(core::run_probe::kData).status = core::probe_status::kRunning;
  for (const std::string& phase : run_phases()) session_->record().probe(phase);

  DataSet data;
  if (request_.data.empty()) {
    session_->prepare("writing a scratch data set",
                      [&] { data = write_scratch_set(*world_, request_, placement_, scratch_); });
  } else {
    world_->agree("listing the data", [&] { data = find_data_set(*world_, request_, part_of_time(0.1)); });
  }
  const Sizes sizes = size_for(data);
  if (const std::string problem = memory_problem(sizes); !problem.empty()) throw core::UsageError(problem);

  Rig rig;
  const StageTimes stages = build(rig, data, sizes);
  const core::Seconds total = settle_time(stages);
  store(data);
  Ladder(*session_, request_, sizes, rig, placement_).climb(total, stages);
  store(data);
  if (rig.communicator) world_->agree("closing the communicator", [&] { rig.communicator->close(); });
}

std::vector<core::Finding> RunJob::rehearse() {
  begin();
  std::string problem;
  DataSet data = describe_scratch_set(request_);
  session_->record().settings["scratch_bytes_per_node"] = std::int64_t{0};
  if (request_.data.empty()) {
    session_->record().settings["scratch_bytes_per_node"] =
        static_cast<std::int64_t>(kScratchFiles * data.samples.mean_size);
  } else {
    problem = try_data_set(*world_, request_, part_of_time(0.1), data);
  }
  const Sizes sizes = size_for(data);
  std::vector<core::Finding> findings;
  if (!problem.empty()) {
    session_->record().settings.erase("sample_bytes");
  } else {
    if (!data.synthetic) problem = try_samples(data, sizes);
    store(data);
  }
  if (!problem.empty()) {
    findings.push_back({"data_unusable", core::Severity::warn, "The run would be refused: " + problem + "."});
  }
  if (problem = memory_problem(sizes); !problem.empty()) {
    findings.push_back({"too_large", core::Severity::warn, "The run would be refused: " + problem + "."});
  }
  return findings;
}

void RunJob::begin() {
  world_->agree("looking at the nodes", [&] {
    placement_ = world::find_placement(*world_, session_->record());
    choice_ = probe::choose_device(*world_, request_.device);
  });
  const bool fixed_work = request_.sample_work && choice_.cuda;
  if (request_.sample_work && !choice_.cuda && !request_.step_time_given) {
    throw core::UsageError(
        "an emulated device cannot turn --flops-per-sample into a time; give --step-time too, or run on a GPU");
  }
  if (fixed_work) {
    request_.step_time = {};  // until the GPU has run the work
    session_->record().settings.erase("step_seconds");
  }
  if (request_.time) check_time(*request_.time, request_.step_time, choice_.cuda);
  const core::Seconds time = request_.time.value_or(default_time({.compute = request_.step_time}));
  session_->set_total_time(time);
  core::Attributes& settings = session_->record().settings;
  settings["time_seconds"] = time.count();
  settings["device"] = choice_.cuda ? "cuda" : "emulated";
  settings["device_caveat"] = choice_.caveat;
  settings["gpu_rate_is_input"] = std::int64_t{fixed_work ? 0 : 1};
}

Sizes RunJob::size_for(const DataSet& data) {
  const Sizes sizes(request_, prep::stage_kind(data.samples.prep), data.samples.mean_size,
                    placement_.rank.cpu_allowance);
  core::Attributes& settings = session_->record().settings;
  settings["prep"] = data.samples.prep;
  settings["prep_threads"] = std::int64_t{sizes.prep_threads};
  settings["sample_bytes"] = static_cast<std::int64_t>(data.samples.mean_size);
  settings["memory_bytes_per_rank"] = std::ceil(world_->max(memory_needed(sizes)));
  return sizes;
}

double RunJob::memory_needed(const Sizes& sizes) const {
  const bool gradient_on_host = !choice_.cuda && world_->size() > 1;
  return sizes.host_memory + (gradient_on_host ? 2 * static_cast<double>(request_.gradient_size) : 0);
}

std::string RunJob::memory_problem(const Sizes& sizes) const {
  const double needed = memory_needed(sizes) * static_cast<double>(placement_.node.ranks);
  const auto memory = static_cast<double>(placement_.node.memory_bytes);
  if (needed < 0.9 * memory) return "";
  return fmt::format(
      "{} would need {} of memory, and the job has {} on the node; lower --batch-size or --gradient-size, or "
      "ask for more memory",
      core::counted(static_cast<std::size_t>(placement_.node.ranks), "rank"), core::format_size(needed),
      core::format_size(memory));
}

std::shared_ptr<io::Shard> RunJob::open_shard(const DataSet& data) const {
  // A shard cannot be moved, which make_shared would do to an aggregate.
  return std::shared_ptr<io::Shard>(
      new io::Shard{data.folder,
                    data.samples.files,
                    {data.samples.files.size(), world_->rank(), world_->size(), request_.seed},
                    io::ColdReader(request_.read_method),
                    data.skipped});
}

StageTimes RunJob::estimate(const Survey& survey, const Sizes& sizes) const {
  const double cpus = std::min<double>(sizes.prep_threads, std::max(placement_.rank.cpu_allowance, 1.0));
  return {.compute = request_.step_time,
          .prep = survey.prep_time / cpus * request_.batch_size,
          .fetch = survey.read_time / request_.read_threads * request_.batch_size};
}

std::string RunJob::try_samples(const DataSet& data, const Sizes& sizes) {
  std::string problem;
  try {
    if (world_->is_root()) {
      const Survey survey = survey_alone(*world_, open_shard(data), prep::stage_kind(data.samples.prep),
                                         sizes.tensor, part_of_time(0.01));
      const StageTimes stages = estimate(survey, sizes);
      if (request_.time) check_time_for_stages(*request_.time, session_->elapsed(), stages);
      session_->record().settings["time_seconds"] = request_.time.value_or(default_time(stages)).count();
    }
  } catch (const core::Error& error) {
    problem = error.what();
  }
  return world_->broadcast(problem);
}

StageTimes RunJob::build(Rig& rig, const DataSet& data, const Sizes& sizes) {
  const prep::StageKind& stage = prep::stage_kind(data.samples.prep);
  rig.shard = open_shard(data);
  Survey survey;
  world_->agree("reading the first samples",
                [&] { survey = survey_samples(*world_, rig.shard, stage, sizes.tensor, part_of_time(0.06)); });
  StageTimes stages = estimate(survey, sizes);
  stages.prep = core::Seconds(world_->max(stages.prep.count()));
  stages.fetch = core::Seconds(world_->max(stages.fetch.count()));

  world_->agree("setting up the device", [&] {
    rig.device = probe::open_device(*session_, choice_, placement_);
    const std::uint64_t seed = request_.seed + (static_cast<std::uint64_t>(world_->rank()) << 32U);
    rig.prep = std::make_shared<prep::PrepSetup>(
        prep::PrepSetup{&stage, sizes.tensor, sizes.prep_threads, seed, std::move(survey.held),
                        rig.device->allocate_staging(sizes.ring_batches * sizes.batch), data.skipped});
    if (world_->size() > 1)
      rig.gradient = std::make_unique<collectives::Gradient>(*world_, *rig.device, request_.gradient_size);
    rig.buckets = rig.gradient ? rig.gradient->buckets() : 1;
    rig.trainer = rig.device->make_trainer(sizes.batch, rig.buckets);
    stages.compute = request_.step_time = size_work(*world_, rig, request_);
  });
  core::RunRecord& record = session_->record();
  record.settings["step_seconds"] = request_.step_time.count();
  if (request_.time && request_.sample_work) check_time(*request_.time, request_.step_time, choice_.cuda);

  record.environment.merge(rig.device->describe().libraries);
  if (rig.gradient) {
    world_->agree("connecting the ranks", [&] {
      rig.communicator = choice_.cuda ? collectives::connect_nccl(*world_) : collectives::connect_ring(*world_);
      stages.reduce = rig.gradient->estimate_time(*rig.communicator);
      rig.gradient->clear();
    });
    record.environment.merge(rig.communicator->libraries());
  }
  return stages;
}

core::Seconds RunJob::settle_time(const StageTimes& stages) {
  const core::Seconds elapsed(world_->max(session_->elapsed().count()));
  if (request_.time) check_time_for_stages(*request_.time, elapsed, stages);
  const core::Seconds total = request_.time.value_or(default_time(stages));
  session_->set_total_time(total);
  session_->record().settings["time_seconds"] = total.count();
  const bool longer = !request_.time && total > kUsualTime;
  session_->announce(fmt::format(
      "{} on {}; this takes {}{}", core::counted(static_cast<std::size_t>(world_->size()), "rank"),
      core::counted(static_cast<std::size_t>(placement_.nodes), "node"), core::format_duration(total),
      longer ? ", not the usual 60 s, because the steps are slow" : ""));
  return total;
}

void RunJob::store(const DataSet& data) {
  const auto flag = [](bool value) { return std::int64_t{value ? 1 : 0}; };
  const std::string first_file = data.folder + "/" + std::string(data.samples.files[0]);
  session_->store(core::run_probe::kData,
                  {"files",
                   {{"folder", data.folder},
                    {"file_system", data.folder.empty() ? "" : io::file_system_of(first_file).name},
                    {"files", static_cast<std::int64_t>(data.samples.files.size())},
                    {"complete", flag(data.complete)},
                    {"synthetic", flag(data.synthetic)}},
                   {{"skipped", gather_skipped(*world_, data)}}});
}

core::Seconds RunJob::part_of_time(double share) const {
  // The other ranks wait meanwhile, and must not time out.
  return std::min(request_.time.value_or(kUsualTime) * share, world_->timeout() / 2);
}

}  // namespace stallmap::pipeline
