#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "hang/rows.hpp"
#include "watch/hangs/vital_signs.hpp"
#include "world/launcher.hpp"

namespace stallmap::watch {

/// For how long each of a wrapper's ranks has given no sign of life, and what it is doing then.
class Stillness {
 public:
  explicit Stillness(std::string workplace);

  /// Takes in new processes, and reads the signs that cost nothing.
  void listen();
  /// Reads the signs that cost more, and asks the ranks, if all have been still for `suspect`.
  void examine(base::Seconds suspect);

  /// Of the rank that was last alive; 0 if none runs.
  [[nodiscard]] base::Seconds seconds() const;
  [[nodiscard]] hang::Scene scene() const;

  [[nodiscard]] bool empty() const { return ranks_.empty(); }
  [[nodiscard]] std::size_t size() const { return ranks_.size(); }
  [[nodiscard]] std::int64_t first_rank() const { return ranks_.begin()->first; }
  [[nodiscard]] std::int64_t steps() const;
  /// It rises when a rank's process is replaced, as by a restart.
  [[nodiscard]] int generation() const { return generation_; }
  /// 0 without a process group.
  [[nodiscard]] std::int64_t world_size() const { return world_size_; }
  /// That of the job's collectives; 0 if it has not set one.
  [[nodiscard]] base::Seconds timeout() const { return timeout_; }
  /// Where the ranks met, once they have stood still and if some are another wrapper's; else empty.
  [[nodiscard]] std::string meeting_place() const;
  [[nodiscard]] std::vector<pid_t> processes() const;

 private:
  struct Rank {
    std::string name;
    std::unique_ptr<VitalSigns> signs;
    std::map<std::string, std::unique_ptr<VitalSigns>> workers{};
    double beat = 0;
    base::TimePoint alive_at = base::now();
    std::optional<base::TimePoint> examined_at{};
    double moved_bytes = 0;
    double cpu_seconds = 0;
    double busy_cpus = NAN;

    [[nodiscard]] bool runs() const;
    void revive();
  };

  void admit(const std::string& name);
  void examine(Rank& rank, base::Seconds suspect);
  [[nodiscard]] static hang::StillRow row_of(const Rank& rank);

  std::string workplace_;
  world::Launch launch_ = world::Launch::detect();
  std::set<std::string> known_;
  std::map<std::int64_t, Rank> ranks_;
  std::set<std::string> ports_up_;
  std::string meeting_place_;
  std::int64_t world_size_ = 0;
  base::Seconds timeout_{};
  bool was_still_ = false;
  int generation_ = 0;
};

}  // namespace stallmap::watch
