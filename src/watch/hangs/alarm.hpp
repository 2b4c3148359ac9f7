#pragma once

#include "watch/hangs/notes.hpp"
#include "watch/publisher.hpp"

namespace stallmap::watch {

/// Decides that the job hangs, tells it, and takes it back if the job goes on.
class Alarm {
 public:
  /// Throws a UsageError for a bad option.
  explicit Alarm(const options::Settings& settings);

  /// Call it often. It throws nothing for trouble with the output.
  void check(Collector& collector, Publisher& publisher, const JobLink& link);
  /// When the job has ended.
  void conclude(Collector& collector, const JobLink& link);

 private:
  struct Told {
    std::int64_t steps = 0;
    int generation = 0;
    base::TimePoint still_since;
  };

  [[nodiscard]] base::Seconds limit(const Stillness& stillness) const;
  [[nodiscard]] bool is_hang(const hang::Scene& scene, const Stillness& stillness) const;
  [[nodiscard]] std::optional<hang::Scene> whole_scene(const Stillness& stillness,
                                                       const std::optional<PartsFolder>& folder,
                                                       const std::string& part_name);
  void tell(hang::Scene scene, Collector& collector, Publisher& publisher);
  void take_back(Collector& collector, Publisher& publisher);
  void end_job(const Stillness& stillness, const JobLink& link);

  bool enabled_ = true;
  std::optional<base::Seconds> given_;
  bool ends_job_;
  base::Seconds longest_pause_{};
  Notes notes_;
  base::TimePoint next_check_ = base::now();
  int answers_owed_ = 0;
  std::optional<Told> told_;
  std::optional<base::TimePoint> kill_at_;
};

}  // namespace stallmap::watch
