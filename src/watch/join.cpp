#include "watch/join.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "attribution/schedule/exchanges.hpp"
#include "base/error.hpp"
#include "base/host_list.hpp"
#include "collectives/transport/rows.hpp"
#include "hang/rows.hpp"
#include "record/step_rows.hpp"
#include "record/telemetry_rows.hpp"
#include "watch/judge/history.hpp"
#include "watch/judge/summary.hpp"
#include "watch/rows.hpp"
#include "world/placement.hpp"

namespace stallmap::watch {
namespace {

using Parts = std::vector<record::RunRecord>;

constexpr std::size_t kMostAttempts = 1000;
constexpr std::int64_t kMostAttemptsWithHistory = 16;
constexpr std::int64_t kMostRanks = base::kMostRanks;

/// Leaves the parts of the latest attempt, in the order of their ranks, and those with no rank last.
Parts latest_of(Parts parts) {
  struct Life {
    std::vector<TrainerRow> trainers;
    record::RunRecord* part;
  };
  std::vector<Life> lives;
  for (record::RunRecord& part : parts)
    lives.push_back({record::stored_rows<TrainerRow>(part, kJobProbe, "trainers"), &part});
  std::ranges::stable_sort(lives, {}, [](const Life& life) {
    return life.trainers.empty() ? std::pair(kMostRanks, 0.0)
                                 : std::pair(life.trainers.front().rank, -life.trainers.front().started);
  });
  const Life& first = lives.front();
  // Node clocks are relied on only where the names cannot tell one attempt's parts from another's.
  const bool by_time = !first.trainers.empty() && (record::number_of(first.part->settings, "generation") > 0 ||
                                                   record::number_of(first.part->settings, "tasks") == 1);
  const double began = by_time ? first.trainers.front().started : 0;
  Parts kept;
  std::set<std::int64_t> ranks;
  for (const Life& life : lives) {
    const auto is_stale = [&](const TrainerRow& trainer) {
      return ranks.contains(trainer.rank) || trainer.last_step_at < began || trainer.rank < 0 ||
             trainer.rank >= kMostRanks;
    };
    if (std::ranges::any_of(life.trainers, is_stale)) continue;
    for (const TrainerRow& trainer : life.trainers) ranks.insert(trainer.rank);
    kept.push_back(std::move(*life.part));
  }
  if (kept.empty()) throw std::runtime_error("its parts have impossible ranks");
  return kept;
}

/// One table of all parts, which give theirs up, so that a large job is in memory only once.
template <class Row>
std::vector<Row> gather(Parts& parts, const char* probe, const char* table) {
  std::size_t count = 0;
  for (record::RunRecord& part : parts) count += part.probe(probe).table(table).rows();
  std::vector<Row> all;
  all.reserve(count);
  for (record::RunRecord& part : parts) {
    for (Row& row : record::stored_rows<Row>(part, probe, table)) all.push_back(std::move(row));
    part.probe(probe).tables.erase(table);
  }
  return all;
}

template <class Row>
void carry_over(Parts& parts, const char* probe, const char* table, record::RunRecord& record) {
  const std::vector<Row> rows = gather<Row>(parts, probe, table);
  if (!rows.empty()) record.probe(probe).tables[table] = record::to_table(rows);
}

std::vector<int> cpus_in(const std::string& list) {
  std::vector<int> cpus;
  if (list.empty()) return cpus;
  for (const std::string& name : base::expand_hosts("c[" + list + "]"))
    cpus.push_back(std::stoi(name.substr(1)));
  return cpus;
}

/// /ranks has a row for every rank of the job. One that is missing has no host.
void add_placement(const Parts& parts, std::vector<TrainerRow>& trainers, record::RunRecord& record) {
  std::map<std::string, record::NodeRow> nodes;
  std::map<std::string, std::vector<record::PortRow>> ports;
  std::vector<record::RankRow> seen;
  for (const record::RunRecord& part : parts) {
    for (const record::NodeRow& node : record::from_table<record::NodeRow>(part.nodes)) {
      if (part.ranks.rows() > 0 || trainers.empty()) nodes.try_emplace(node.host, node);
      if (part.ports.rows() > 0) ports[node.host] = record::from_table<record::PortRow>(part.ports);
    }
    for (record::RankRow& rank : record::from_table<record::RankRow>(part.ranks))
      seen.push_back(std::move(rank));
  }
  std::vector<world::Claim> claims;
  std::int64_t count = 0;
  for (std::size_t at = 0; at < trainers.size(); ++at) {
    claims.push_back(
        {seen.at(at).host, cpus_in(seen[at].cpu_list), seen[at].cpu_quota, trainers[at].quota_cgroup});
    count = std::max({count, trainers[at].rank + 1, std::min(trainers[at].world_size, kMostRanks)});
  }
  std::vector<record::RankRow> ranks(static_cast<std::size_t>(count));
  for (std::int64_t rank = 0; rank < count; ++rank)
    ranks[static_cast<std::size_t>(rank)] = {.rank = rank, .local_rank = -1, .cores = -1, .cpu_allowance = NAN};
  const std::vector<world::Portion> portions = world::share_out(claims);
  for (std::size_t at = 0; at < trainers.size(); ++at) {
    record::RankRow& rank = ranks.at(static_cast<std::size_t>(trainers[at].rank)) = seen[at];
    rank.local_rank = portions[at].local_rank;
    rank.cpu_allowance = portions[at].cpu_allowance;
    trainers[at].idle_cpus /= portions[at].turns;
    nodes.at(rank.host).ranks = portions[at].local_ranks;
    nodes.at(rank.host).job_cpus = portions[at].job_cpus;
  }
  std::vector<record::NodeRow> node_rows;
  std::vector<record::PortRow> port_rows;
  for (const auto& [host, node] : nodes) {
    node_rows.push_back(node);
    port_rows.insert(port_rows.end(), ports[host].begin(), ports[host].end());
  }
  record.nodes = record::to_table(node_rows);
  record.ranks = record::to_table(ranks);
  record.ports = record::to_table(port_rows);
}

/// As for `run`, there is a row for every rank or none.
void add_telemetry(Parts& parts, record::RunRecord& record) {
  const auto seen = gather<record::TelemetryRow>(parts, record::kStepsProbe, "telemetry");
  if (seen.empty()) return;
  std::vector<record::TelemetryRow> rows(record.ranks.rows());
  for (std::size_t rank = 0; rank < rows.size(); ++rank) rows[rank].rank = record::whole(rank);
  for (const record::TelemetryRow& row : seen) rows.at(static_cast<std::size_t>(row.rank)) = row;
  record.probe(record::kStepsProbe).tables["telemetry"] = record::to_table(rows);
  carry_over<record::TelemetrySampleRow>(parts, record::kStepsProbe, "telemetry_samples", record);
}

/// Only those between the job's nodes. An address that several nodes have, such as a container bridge's, names
/// none.
std::vector<FlowRow> flows_between_nodes(Parts& parts) {
  std::map<std::string, std::set<std::string>> hosts;
  for (const AddressRow& row : gather<AddressRow>(parts, kJobProbe, "addresses"))
    hosts[row.address].insert(row.host);
  std::vector<FlowRow> flows;
  for (FlowRow& flow : gather<FlowRow>(parts, kJobProbe, "flows")) {
    const std::set<std::string>& owners = hosts[flow.target];
    if (owners.size() != 1 || owners.contains(flow.source)) continue;
    flow.target = *owners.begin();
    flows.push_back(flow);
  }
  return flows;
}

void add_attempts(const std::vector<TrainerRow>& trainers, std::vector<WindowRow> windows,
                  const record::RunRecord& earlier, record::RunRecord& record) {
  auto attempts = record::stored_rows<AttemptRow>(earlier, kJobProbe, "attempts");
  auto history = record::stored_rows<WindowRow>(earlier, kJobProbe, "attempt_history");
  if (!trainers.empty()) {
    if (!attempts.empty() &&
        (attempts.back().started == trainers.front().started || attempts.size() == kMostAttempts))
      attempts.pop_back();
    const std::int64_t number = std::ssize(attempts);
    std::erase_if(history, [&](const WindowRow& row) {
      return row.attempt >= number || row.attempt <= number - kMostAttemptsWithHistory;
    });
    std::set<std::string> hosts;
    for (const TrainerRow& trainer : trainers) hosts.insert(trainer.host);
    AttemptRow& attempt =
        attempts.emplace_back(AttemptRow{.started = trainers.front().started,
                                         .hosts = base::host_list({hosts.begin(), hosts.end()}),
                                         .ranks = std::ssize(trainers),
                                         .steps = trainers.front().steps,
                                         .seconds = 0,
                                         .samples = 0});
    for (WindowRow& window : History(windows).of_job()) {
      window.attempt = number;
      attempt.seconds += window.step_seconds * static_cast<double>(window.steps);
      attempt.samples += window.samples * static_cast<double>(window.steps * attempt.ranks);
      history.push_back(window);
    }
    for (WindowRow& window : windows) window.attempt = number;
  }
  record.probe(record::kStepsProbe).tables["history"] = record::to_table(windows);
  record.probe(kJobProbe).tables["attempts"] = record::to_table(attempts);
  record.probe(kJobProbe).tables["attempt_history"] = record::to_table(history);
}

void set_status(const std::vector<WrapperRow>& wrappers, record::RunRecord& record) {
  const auto failed =
      std::ranges::find_if(wrappers, [](const WrapperRow& wrapper) { return wrapper.exit_status > 0; });
  record.status = record::run_status::kComplete;
  if (failed != wrappers.end()) {
    const bool by_signal = failed->exit_status > 128;
    record.status = by_signal ? record::run_status::kInterrupted : record::run_status::kFailed;
    record.error = fmt::format("the command on {} ended with status {}", failed->host, failed->exit_status);
  } else if (wrappers.empty() || wrappers.front().ended == 0) {
    record.status = record::run_status::kRunning;
  }
  for (record::ProbeRecord& probe : record.probes) probe.status = record::probe_status::kPassed;
}

}  // namespace

record::RunRecord join(Parts parts, const record::RunRecord& earlier) {
  parts = latest_of(std::move(parts));
  const record::RunRecord& first = parts.front();
  record::RunRecord record{.tool_version = record::version(),
                           .started = earlier.started.empty() ? first.started : earlier.started,
                           .command = first.command,
                           .command_line = first.command_line,
                           .elapsed_seconds = first.elapsed_seconds,
                           .settings = first.settings,
                           .environment = first.environment};
  record.settings.erase("generation");
  auto trainers = gather<TrainerRow>(parts, kJobProbe, "trainers");
  add_placement(parts, trainers, record);
  carry_over<StepRow>(parts, record::kStepsProbe, "steps", record);
  std::vector<WindowRow> windows = gather<WindowRow>(parts, record::kStepsProbe, "history");
  add_workload_settings(trainers, windows, record.settings);
  add_attempts(trainers, std::move(windows), earlier, record);
  add_telemetry(parts, record);
  carry_over<transport::TransportRow>(parts, transport::kTransportProbe, "ranks", record);
  carry_over<CallRow>(parts, kJobProbe, "collectives", record);
  carry_over<attribution::ExchangeRow>(parts, kJobProbe, "exchanges", record);
  carry_over<NodeSampleRow>(parts, kJobProbe, "node_samples", record);
  carry_over<PortTroubleRow>(parts, kJobProbe, "port_trouble", record);
  const auto wrappers = gather<WrapperRow>(parts, kJobProbe, "wrappers");
  auto& tables = record.probe(kJobProbe).tables;
  tables["trainers"] = record::to_table(trainers);
  tables["wrappers"] = record::to_table(wrappers);
  tables["process_groups"] = record::to_table(distinct(gather<GroupRow>(parts, kJobProbe, "process_groups")));
  tables["flows"] = record::to_table(flows_between_nodes(parts));
  for (const record::RunRecord& part : parts) {
    if (const record::ProbeRecord* scene = part.find_probe(hang::kHangProbe)) {
      hang::Scene whole;
      whole.add(part);
      whole.store(record.probe(scene->name));
    }
  }
  set_status(wrappers, record);
  return record;
}

std::optional<record::RunRecord> join(const PartsFolder& folder, const record::RunRecord& earlier) {
  Parts parts;
  for (const std::string& name : folder.names()) {
    if (auto part = folder.read(name)) parts.push_back(std::move(*part));
  }
  if (parts.empty()) return std::nullopt;
  record::RunRecord record = join(std::move(parts), earlier);
  record.settings["parts_folder"] = std::filesystem::path(folder.path).filename().string();
  record.settings["parts_prefix"] = folder.prefix;
  return record;
}

std::vector<GroupRow> distinct(std::vector<GroupRow> groups) {
  const auto key = [](const GroupRow& group) { return std::tie(group.name, group.ranks); };
  std::ranges::sort(groups, {}, key);
  const auto alike = [&](const GroupRow& one, const GroupRow& other) { return key(one) == key(other); };
  groups.erase(std::unique(groups.begin(), groups.end(), alike), groups.end());
  return groups;
}

record::RunRecord attempts_of(const record::RunRecord& record) {
  record::RunRecord kept{.started = record.started};
  if (const record::ProbeRecord* job = record.find_probe(kJobProbe)) {
    for (const char* name : {"attempts", "attempt_history"})
      kept.probe(kJobProbe).tables[name] = job->table(name);
  }
  return kept;
}

bool is_whole(const record::RunRecord& record) {
  const auto wrappers = record::stored_rows<WrapperRow>(record, kJobProbe, "wrappers");
  return std::ranges::all_of(wrappers, &WrapperRow::ended) &&
         (!record.settings.contains("parts_folder") ||
          static_cast<double>(wrappers.size()) >= record::number_of(record.settings, "tasks")) &&
         missing_ranks(record).empty();
}

void bring_up_to_date(const std::string& path, record::RunRecord& record) {
  const std::filesystem::path name = record::text_of(record.settings, "parts_folder");
  if (name.empty()) return;
  const PartsFolder folder{.path = std::filesystem::path(path).parent_path() / name.filename(),
                           .prefix = record::text_of(record.settings, "parts_prefix")};
  try {
    // Parts that somebody has removed must not take from what the file has.
    if (is_whole(record) ||
        folder.names().size() < record::stored_rows<WrapperRow>(record, kJobProbe, "wrappers").size())
      return;
    const std::size_t seen = record.ranks.rows() - missing_ranks(record).size();
    std::optional<record::RunRecord> joined = join(folder, attempts_of(record));
    if (joined && joined->ranks.rows() - missing_ranks(*joined).size() >= seen) record = std::move(*joined);
  } catch (const std::exception& error) {
    throw base::UsageError(fmt::format("{} or {} is damaged: {}", path, folder.path, error.what()));
  }
}

}  // namespace stallmap::watch
