#pragma once

#include <optional>
#include <string>

#include "base/output_file.hpp"
#include "session/feature.hpp"
#include "watch/collector.hpp"
#include "watch/parts.hpp"
#include "watch/wrapper.hpp"

namespace stallmap::watch {

/// Writes this wrapper's part, and in one wrapper of the job the results. It throws nothing for trouble with
/// the output: that is told once, and tried again the next time.
class Publisher {
 public:
  Publisher(const session::Features& features, const options::Settings& settings);

  /// With `urgent`, even if a join would take more than its share of the CPU.
  void update(Collector& collector, bool urgent);
  /// For a hang. If this wrapper is not the one that joins, that one is gone, and this takes its place.
  void publish_now(Collector& collector);
  /// Before the collector forgets its ranks.
  void end_attempt(Collector& collector);
  /// Also waits for the other wrappers' last parts, and prints the summary.
  void finish(Collector& collector, JobLink& link);

  /// None if this wrapper is alone in its job.
  [[nodiscard]] std::optional<PartsFolder> parts(const Collector& collector) const {
    return role_of(collector).parts;
  }
  [[nodiscard]] static std::string part_name(const Collector& collector);
  void complain(const std::string& problem);

 private:
  /// What the wrappers of a job agree on without a word.
  struct Role {
    std::string job;  ///< what tells it from other jobs; empty if this wrapper is alone in it
    std::string path;
    std::optional<PartsFolder> parts;
    bool joins = true;
  };

  [[nodiscard]] Role role_of(const Collector& collector) const;
  /// Returns the part.
  record::RunRecord write_part(Collector& collector, const Role& role, std::optional<int> exit_status);
  [[nodiscard]] record::RunRecord joined(const Role& role, record::RunRecord own);
  void choose_file(const Role& role);
  /// Returns the path; empty if it could not be written.
  std::string save(const Role& role, const record::RunRecord& record, const record::Diagnosis& diagnosis);

  const session::Features* features_;
  const options::Settings* settings_;
  std::optional<base::OutputFile> file_;
  record::RunRecord earlier_;
  bool looked_for_earlier_ = false;
  std::string continued_path_;
  base::TimePoint next_join_ = base::now();
  bool took_over_ = false;
  bool complained_ = false;
};

/// How long the joining wrapper waits for the others at the end.
base::Seconds last_wait(const options::Settings& settings);

}  // namespace stallmap::watch
