#include "watch/collector.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "options/command_line.hpp"
#include "record/step_rows.hpp"
#include "session/results_output.hpp"
#include "world/cgroup.hpp"
#include "world/environment.hpp"
#include "world/machine.hpp"
#include "world/mpi_start.hpp"

namespace stallmap::watch {
namespace {

template <class Row>
void append(std::vector<Row>& all, const std::vector<Row>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

bool is_distributed(const Trainer& trainer) {
  return trainer.row.world_size > 1;
}

std::string variable(const char* name) {
  return base::environment_variable(name).value_or("");
}

}  // namespace

std::string command_without_secrets(const std::vector<std::string>& command) {
  std::vector<std::string> kept{std::filesystem::path(command.front()).filename()};
  const auto script = std::find_if(command.begin() + 1, command.end(), [](const std::string& word) {
    std::error_code ignored;
    return word.ends_with(".py") && std::filesystem::is_regular_file(word, ignored);
  });
  if (script != command.end()) kept.push_back(std::filesystem::path(*script).filename());
  return options::shell_line(kept);
}

Collector::Collector(std::string workplace, const std::vector<std::string>& command)
    : workplace_(std::move(workplace)), node_(world::inspect_machine().node) {
  session::stamp(base_, "watch", started_);
  base_.settings = {{"workload", command_without_secrets(command)},
                    {"launcher", launch_.launcher},
                    {"tasks", std::int64_t{launch_.tasks}}};
  base_.command_line = "stallmap watch -- " + command_without_secrets(command);
  base_.environment = world::recorded_environment();
  node_.host = world::host_name();
  node_.switch_path = launch_.launcher == "srun" ? variable("SLURM_TOPOLOGY_ADDR") : "";
  if (const auto limit = world::read_cgroup_limits().memory_bytes)
    node_.memory_bytes = std::min(node_.memory_bytes, static_cast<std::int64_t>(limit->amount));
  base_.nodes = record::to_table(std::vector{node_});
  std::vector<record::PortRow> ports;
  if (launch_.local_task == 0)
    ports = world::list_ports("/sys",
                              world::leaf_switch(node_.switch_path, variable("SLURM_TOPOLOGY_ADDR_PATTERN")));
  for (record::PortRow& port : ports) port.host = node_.host;
  base_.ports = record::to_table(ports);
  std::erase_if(ports, [](const record::PortRow& port) { return !is_up(port); });
  node_log_.emplace(node_.host, std::move(ports), share_of(1 << 14, 8, 256));
}

std::int64_t Collector::ranks_in_job() const {
  return std::max<std::int64_t>(launch_.tasks,
                                ranks_.empty() ? 1 : ranks_.begin()->second.trainer->row.world_size);
}

std::size_t Collector::share_of(std::int64_t rows, std::int64_t least, std::int64_t most) const {
  return static_cast<std::size_t>(std::clamp(rows / ranks_in_job(), least, most));
}

bool Collector::admit() {
  for (const std::string& name : base::names_in(workplace_)) {
    if (is_channel(name, "trainer") && known_.insert(name).second)
      waiting_.push_back(std::make_unique<Trainer>(workplace_ + "/" + name));
  }
  std::ranges::sort(waiting_, {}, [](const auto& trainer) { return trainer->row.started; });
  for (; !waiting_.empty(); waiting_.erase(waiting_.begin())) {
    Trainer& trainer = *waiting_.front();
    const auto is_over = [&](const auto& rank) {
      return !rank.second.trainer->lives() && rank.second.trainer->row.last_step_at < trainer.row.started + 0.5;
    };
    if (!ranks_.empty() && std::ranges::all_of(ranks_, is_over)) return false;
    const bool joined = !ranks_.empty() && is_distributed(*ranks_.begin()->second.trainer);
    const std::int64_t rank =
        is_distributed(trainer) ? trainer.row.rank : launch_.task + launch_.tasks * std::ssize(ranks_);
    // A second job beside the first is not followed.
    if (!ranks_.empty() && (joined != is_distributed(trainer) || ranks_.contains(rank))) continue;
    trainer.place(rank, std::max<std::int64_t>(launch_.tasks, trainer.row.world_size));
    trainer.row.host = trainer.binding.host = node_.host;
    trainer.read_steps();
    ranks_[rank].trainer = std::move(waiting_.front());
  }
  return true;
}

void Collector::begin_again() {
  ranks_.clear();
  // Their files are gone, and a later process may get the same number.
  std::erase_if(
      known_, [&](const std::string& name) { return ::access((workplace_ + "/" + name).c_str(), F_OK) != 0; });
  ++generation_;
}

std::int64_t Collector::read_steps() {
  std::int64_t most = 0;
  for (auto& entry : ranks_) most = std::max(most, entry.second.trainer->read_steps());
  return most;
}

void Collector::sample_node() {
  const auto trains = [](const auto& rank) {
    return rank.second.trainer->row.steps >= kWarmUpSteps && rank.second.trainer->lives();
  };
  if (!std::ranges::any_of(ranks_, trains)) return;
  node_log_.value().sample(clock_.wall());
  if (launch_.local_task == 0 && (launch_.tasks > 1 || !meeting_place().empty())) flows_.sample();
  for (auto& [number, rank] : ranks_) {
    if (!rank.gpu && !rank.trainer->binding.gpu_pci_address.empty()) {
      rank.gpu = std::make_unique<GpuLog>(rank.trainer->binding, share_of(1 << 14, 4, 256),
                                          base::Seconds(1 + static_cast<double>(ranks_.size())));
    }
  }
}

std::string Collector::meeting_place() const {
  if (ranks_.empty()) return stillness_.meeting_place();
  const Trainer& first = *ranks_.begin()->second.trainer;
  return std::ssize(ranks_) < first.row.world_size ? first.meeting_place : "";
}

bool Collector::settled() const {
  return !ranks_.empty() && (meeting_place().empty() || ranks_.size() == stillness_.size() ||
                             ranks_.begin()->second.trainer->row.steps > kWarmUpSteps);
}

void Collector::add_ranks(record::RunRecord& part) {
  const world::CgroupLimit quota = world::read_cgroup_limits().cpus.value_or(world::CgroupLimit{NAN, ""});
  std::vector<record::RankRow> bindings;
  std::vector<TrainerRow> trainers;
  std::vector<StepRow> steps;
  std::vector<WindowRow> windows;
  std::vector<GroupRow> groups;
  std::vector<CallRow> calls;
  std::vector<attribution::ExchangeRow> exchanges;
  std::vector<transport::TransportRow> transports;
  std::vector<record::TelemetryRow> telemetry;
  std::vector<record::TelemetrySampleRow> readings;
  for (const auto& [number, rank] : ranks_) {
    Trainer& trainer = *rank.trainer;
    trainer.read_facts();
    trainer.read_nccl_log();
    trainer.binding.cpu_quota = quota.amount;
    trainer.row.quota_cgroup = quota.folder;
    trainer.row.idle_cpus = node_log_.value().idle(trainer.cpus);
    bindings.push_back(trainer.binding);
    trainers.push_back(trainer.row);
    append(steps, trainer.log().latest());
    append(windows, trainer.log().windows());
    append(groups, trainer.groups);
    append(calls, trainer.latest_calls(share_of(1 << 14, 4, 256)));
    append(exchanges, trainer.latest_exchanges());
    if (trainer.transport) transports.push_back(*trainer.transport);
    if (!rank.gpu) continue;
    telemetry.push_back(rank.gpu->summary());
    append(readings, rank.gpu->samples());
  }
  part.ranks = record::to_table(bindings);
  part.probe(record::kStepsProbe).tables = {{"steps", record::to_table(steps)},
                                            {"history", record::to_table(windows)},
                                            {"telemetry", record::to_table(telemetry)},
                                            {"telemetry_samples", record::to_table(readings)}};
  part.probe(transport::kTransportProbe).tables = {{"ranks", record::to_table(transports)}};
  part.probe(kJobProbe).tables = {{"trainers", record::to_table(trainers)},
                                  {"process_groups", record::to_table(groups)},
                                  {"collectives", record::to_table(calls)},
                                  {"exchanges", record::to_table(exchanges)}};
}

record::RunRecord Collector::part(std::optional<int> exit_status) {
  record::RunRecord part = base_;
  part.elapsed_seconds = clock_.wall().count();
  part.settings["generation"] = std::int64_t{generation_};
  add_ranks(part);
  if (hang) hang->store(part.probe(hang::kHangProbe));
  auto& tables = part.probe(kJobProbe).tables;
  tables["wrappers"] =
      record::to_table(std::vector{WrapperRow{.host = node_.host,
                                              .task = launch_.task,
                                              .ended = exit_status ? 1 : 0,
                                              .exit_status = exit_status.value_or(-1),
                                              .cpu_seconds = base::process_cpu_time().count(),
                                              .fault = base::read_kernel_file(workplace_ + "/fault"),
                                              .cpu_pace = cpu_pace_}});
  if (launch_.local_task == 0) {
    tables["node_samples"] = record::to_table(node_log_.value().samples());
    tables["port_trouble"] = record::to_table(node_log_.value().trouble());
    tables["flows"] = record::to_table(flows_.flows(node_.host));
    tables["addresses"] = record::to_table(own_addresses(node_.host));
  }
  return part;
}

}  // namespace stallmap::watch
