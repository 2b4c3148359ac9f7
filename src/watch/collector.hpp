#pragma once

#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "record/record.hpp"
#include "stages/stage.hpp"
#include "watch/flow_log.hpp"
#include "watch/gpu_log.hpp"
#include "watch/hangs/stillness.hpp"
#include "watch/node_log.hpp"
#include "watch/trainer.hpp"
#include "world/launcher.hpp"

namespace stallmap::watch {

/// All that one wrapper sees: its training processes, their GPUs, and the node.
class Collector {
 public:
  Collector(std::string workplace, const std::vector<std::string>& command);

  /// Takes in new training processes. Returns false, and leaves them for later, if they take the place of
  /// earlier ones, as after a restart.
  bool admit();
  /// Forgets the earlier ones.
  void begin_again();
  /// Returns the most steps that were new for one rank.
  std::int64_t read_steps();
  void sample_node();

  /// This wrapper's part of the results. `exit_status` is given for the last.
  [[nodiscard]] record::RunRecord part(std::optional<int> exit_status);

  [[nodiscard]] const world::Launch& launch() const { return launch_; }
  [[nodiscard]] std::time_t started() const { return started_; }
  [[nodiscard]] int generation() const { return generation_; }
  [[nodiscard]] bool has_steps() const { return !ranks_.empty(); }
  [[nodiscard]] bool has_rank(std::int64_t rank) const {
    return ranks_.contains(rank) || (!stillness_.empty() && stillness_.first_rank() == rank);
  }
  [[nodiscard]] Stillness& stillness() { return stillness_; }
  [[nodiscard]] FlowLog& flows() { return flows_; }
  /// Where the ranks met, if some of them are another wrapper's; else empty.
  [[nodiscard]] std::string meeting_place() const;
  /// Whether the ranks that it has can tell that yet.
  [[nodiscard]] bool settled() const;

  /// Of the whole job, in the wrapper that told of it.
  std::optional<hang::Scene> hang;

 private:
  struct Rank {
    std::unique_ptr<Trainer> trainer;
    std::unique_ptr<GpuLog> gpu{};
  };

  [[nodiscard]] std::int64_t ranks_in_job() const;
  /// Each wrapper's share of a table's rows in the whole job.
  [[nodiscard]] std::size_t share_of(std::int64_t rows, std::int64_t least, std::int64_t most) const;
  void add_ranks(record::RunRecord& part);

  std::string workplace_;
  world::Launch launch_ = world::Launch::detect();
  std::time_t started_ = std::time(nullptr);
  base::Stopwatch clock_;
  double cpu_pace_ = stages::cpu_pace();
  record::RunRecord base_;
  record::NodeRow node_;
  std::optional<NodeLog> node_log_;
  FlowLog flows_;
  Stillness stillness_{workplace_};
  std::set<std::string> known_;
  std::vector<std::unique_ptr<Trainer>> waiting_;
  std::map<std::int64_t, Rank> ranks_;
  int generation_ = 0;
};

/// The program's name and its script's, since the other words may be secrets.
std::string command_without_secrets(const std::vector<std::string>& command);

}  // namespace stallmap::watch
