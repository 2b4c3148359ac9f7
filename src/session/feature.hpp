#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "options/command.hpp"
#include "options/settings.hpp"
#include "output/printer.hpp"
#include "record/diagnosis.hpp"
#include "record/figures.hpp"
#include "record/reference.hpp"

namespace stallmap::attribution {
struct Evidence;
}

namespace stallmap::session {

class Features;
class Job;
class Session;

/// All that the rest of the program knows of one feature. It has either `make_job` or `offline`.
struct Feature {
  options::Command command;

  /// Collective. Also stores the resolved settings in the session's record.
  std::unique_ptr<Job> (*make_job)(Session&, const options::Settings&) = nullptr;
  /// It never starts MPI.
  base::ExitStatus (*offline)(const Features&, const options::Settings&) = nullptr;
  /// Whether `offline` looks at the node that it runs on, and not only at files.
  bool on_each_node = false;
  /// Whether a finding of severity `fail` makes a job's exit status 1.
  bool fails_on_findings = false;
  /// Whether its results are the times of MPI's own calls.
  bool times_mpi = false;
  /// Whether it looks for dead paths before it sends anything, and goes round them.
  bool avoids_dead_paths = false;

  /// For results that other processes may have added to since the file at `path` was written.
  void (*bring_up_to_date)(const std::string& path, record::RunRecord&) = nullptr;

  /// A pure function of the record, which may be that of a job that failed or was killed. It throws if the
  /// record contradicts itself.
  record::Diagnosis (*judge)(const record::RunRecord&) = nullptr;
  /// For a feature that knows more of a job's steps than attribution::stored_timeline() reads.
  std::optional<attribution::Evidence> (*evidence)(const record::RunRecord&) = nullptr;
  /// Whether the judge has counted the faults that the GPUs' telemetry shows. If not, they are added.
  bool judges_gpu_health = false;
  output::Printer printer{};
  void (*add_figures)(const record::RunRecord&, const record::Diagnosis&, record::Figures&) = nullptr;
  /// The tables and the kinds of finding that it can give, beside those of every command.
  void (*add_reference)(record::Reference&) = nullptr;
};

/// The table of features, through which any results file finds the feature that wrote it.
class Features {
 public:
  Features() = default;
  /// The table must outlive it.
  explicit Features(std::span<const Feature> table) : table_(table) {}

  [[nodiscard]] std::span<const Feature> all() const { return table_; }
  [[nodiscard]] std::vector<options::Command> commands() const;
  /// Null if there is none.
  [[nodiscard]] const Feature* find(const std::string& command) const;

  /// record::load(), brought up to date.
  [[nodiscard]] record::RunRecord load(const std::string& path) const;

  // A record of a command that only a later release has gets what holds for every command.
  [[nodiscard]] record::Diagnosis diagnose(const record::RunRecord& record) const;
  /// None if the record has no timeline of steps.
  [[nodiscard]] std::optional<attribution::Evidence> evidence(const record::RunRecord& record) const;
  [[nodiscard]] output::Printer printer(const record::RunRecord& record) const;
  [[nodiscard]] record::Figures figures(const record::RunRecord& record,
                                        const record::Diagnosis& diagnosis) const;

 private:
  std::span<const Feature> table_;
};

}  // namespace stallmap::session
