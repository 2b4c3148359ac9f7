#include "watch/hangs/stillness.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "hang/dumps.hpp"
#include "world/mpi_start.hpp"
#include "world/ports.hpp"

namespace stallmap::watch {
namespace {

/// Less is a log, or a loop that polls a file.
constexpr double kLeastMovedBytesPerSecond = 256 * 1024;

std::set<std::string> ports_that_are_up() {
  std::set<std::string> names;
  for (const record::PortRow& port : world::list_ports("/sys", "")) {
    if (is_up(port)) names.insert(name_of(port));
  }
  return names;
}

/// The phases of ledger.py.
std::string doing_in(const Channel& pulse) {
  constexpr std::array kNames{"",          "",       "",           "",           "",           "",
                              "loader",    "loader", "collective", "collective", "checkpoint", "compilation",
                              "evaluation"};
  const std::string name =
      kNames.at(std::min(static_cast<std::size_t>(pulse.count(Channel::kPhase)), kNames.size() - 1));
  return name.empty() && pulse.count(Channel::kRows) == 0 ? "start" : name;
}

/// No hook sees a backward pass being compiled, or an extension.
bool compiles(const std::string& stack) {
  return std::ranges::any_of(
      std::array{"/_inductor/compile_fx.py", "/_inductor/codecache.py", "/async_compile.py",
                 "/triton/compiler/", "/utils/cpp_extension.py", "/utils/file_baton.py"},
      [&](const char* file) { return stack.find(file) != std::string::npos; });
}

bool in_files(const VitalSigns& signs) {
  return signs.blocked_in() == Look::read || signs.blocked_in() == Look::open;
}

}  // namespace

bool Stillness::Rank::runs() const {
  return signs->pid() != 0 && signs->channel().at(Channel::kPhase) >= 0;
}

void Stillness::Rank::revive() {
  alive_at = base::now();
  signs->leave_alone();
  for (const auto& worker : workers) worker.second->leave_alone();
}

Stillness::Stillness(std::string workplace) : workplace_(std::move(workplace)) {}

void Stillness::admit(const std::string& name) {
  const std::string path = workplace_ + "/" + name;
  const auto facts = nlohmann::json::parse(base::read_start(path + ".json", base::kKiB).value_or(""));
  const auto size = facts.value("world_size", std::int64_t{0});
  if (size != world_size_ &&
      std::ranges::none_of(ranks_, [](const auto& entry) { return entry.second.runs(); }))
    ranks_.clear();
  // A second job beside the first is not followed.
  if (!ranks_.empty() && size != world_size_) return;
  std::int64_t rank = size > 1 ? facts.value("rank", std::int64_t{0}) : launch_.task;
  while (size < 2 && ranks_.contains(rank) && ranks_.at(rank).runs()) rank += launch_.tasks;
  if (const auto earlier = ranks_.find(rank); earlier != ranks_.end()) {
    if (earlier->second.runs()) return;
    remove_channel(workplace_ + "/" + earlier->second.name);
    ranks_.erase(earlier);
    ++generation_;
  }
  if (ranks_.empty()) ports_up_ = ports_that_are_up();
  world_size_ = size;
  meeting_place_ = facts.value("meeting_place", "");
  timeout_ = base::Seconds(facts.value("timeout", 0.0));
  ranks_.emplace(rank, Rank{.name = name, .signs = std::make_unique<VitalSigns>(path)});
}

void Stillness::listen() {
  for (const std::string& name : base::names_in(workplace_)) {
    if (is_channel(name, "pulse") && known_.insert(name).second) admit(name);
  }
  for (auto& [number, rank] : ranks_) {
    const double beat = rank.signs->channel().at(Channel::kBeat);
    if (std::exchange(rank.beat, beat) == beat) continue;
    rank.revive();
    rank.examined_at.reset();
  }
}

void Stillness::examine(Rank& rank, base::Seconds suspect) {
  const std::string family =
      "worker" + rank.name.substr(rank.name.find('-'), rank.name.rfind('-') - rank.name.find('-') + 1);
  std::erase_if(rank.workers, [](const auto& worker) { return worker.second->pid() == 0; });
  for (const std::string& name : base::names_in(workplace_)) {
    if (!is_channel(name, family.c_str()) || rank.workers.contains(name)) continue;
    auto worker = std::make_unique<VitalSigns>(workplace_ + "/" + name);
    if (rank.name.ends_with(fmt::format("-{}", worker->channel().count(Channel::kParent))))
      rank.workers[name] = std::move(worker);
  }
  const std::string doing = doing_in(rank.signs->channel());
  double moved = rank.signs->moved_bytes(doing == "checkpoint" || doing == "start");
  for (const auto& worker : rank.workers) moved += worker.second->moved_bytes(true);
  const double more_bytes = moved - std::exchange(rank.moved_bytes, moved);
  const double cpu = rank.signs->cpu_seconds();
  const double more_cpu = cpu - std::exchange(rank.cpu_seconds, cpu);
  if (const auto before = std::exchange(rank.examined_at, base::now())) {
    const double since = (base::now() - *before).count();
    rank.busy_cpus = std::max(more_cpu / since, 0.0);
    if (more_bytes > kLeastMovedBytesPerSecond * since) rank.revive();
  }
  if (base::now() - rank.alive_at < suspect) return;
  rank.signs->ask();
  for (const auto& worker : rank.workers) {
    if (worker.second->channel().count(Channel::kFetching) != 0) worker.second->ask();
  }
}

void Stillness::examine(base::Seconds suspect) {
  if (seconds() < suspect / 2) return;
  was_still_ = was_still_ || seconds() >= suspect;
  for (auto& [number, rank] : ranks_) {
    if (rank.runs()) examine(rank, suspect);
  }
}

base::Seconds Stillness::seconds() const {
  std::optional<base::TimePoint> latest;
  for (const auto& [number, rank] : ranks_) {
    if (rank.runs()) latest = std::max(latest.value_or(rank.alive_at), rank.alive_at);
  }
  return latest ? base::now() - *latest : base::Seconds(0);
}

hang::StillRow Stillness::row_of(const Rank& rank) {
  const VitalSigns& signs = *rank.signs;
  hang::StillRow row{.host = world::host_name(),
                     .still_seconds = (base::now() - rank.alive_at).count(),
                     .busy_cpus = rank.busy_cpus,
                     .steps = signs.channel().count(Channel::kRows)};
  if (!rank.runs() || signs.stopped()) {
    row.state = rank.runs() ? hang::state::kStopped : hang::state::kEnded;
    return row;
  }
  row.stack = signs.stack();
  row.doing = compiles(row.stack) ? "compilation" : doing_in(signs.channel());
  row.holds_interpreter = signs.frozen() ? 1 : 0;
  const bool loads = row.doing == "loader";
  // A training thread that waits for its workers polls, and so does one that waits for other ranks.
  row.in_storage =
      in_files(signs) || (loads && rank.workers.empty() && signs.blocked_in() == Look::socket) ? 1 : 0;
  for (const auto& [name, worker] : rank.workers) {
    if (worker->channel().count(Channel::kFetching) == 0 || !(loads || row.doing == "collective")) continue;
    const bool in_storage = in_files(*worker) || worker->blocked_in() == Look::socket;
    if (loads && (row.worker_stack.empty() || in_storage)) row.worker_stack = worker->stack();
    if (in_storage) row.in_storage = 1;
  }
  return row;
}

hang::Scene Stillness::scene() const {
  std::vector<std::string> down;
  std::ranges::set_difference(ports_up_, ports_that_are_up(), std::back_inserter(down));
  hang::Dumps dumps;
  std::vector<hang::StillRow> rows;
  for (const auto& [number, rank] : ranks_) {
    hang::StillRow& row = rows.emplace_back(row_of(rank));
    row.rank = number;
    row.down_ports = base::join(down, ", ");
    const std::optional<std::string> dump = rank.signs->dump();
    if (dump && rank.runs()) dumps.add(number, hang::parse_dump(*dump).root());
  }
  hang::Scene scene = dumps.scene(world_size_);
  scene.ranks = std::move(rows);
  return scene;
}

std::int64_t Stillness::steps() const {
  return ranks_.empty() ? 0 : ranks_.begin()->second.signs->channel().count(Channel::kRows);
}

std::string Stillness::meeting_place() const {
  return was_still_ && std::ssize(ranks_) < world_size_ ? meeting_place_ : "";
}

std::vector<pid_t> Stillness::processes() const {
  std::vector<pid_t> all;
  for (const auto& [number, rank] : ranks_) {
    all.push_back(rank.signs->pid());
    for (const auto& worker : rank.workers) all.push_back(worker.second->pid());
  }
  std::erase(all, 0);
  return all;
}

}  // namespace stallmap::watch
