#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/output_file.hpp"
#include "output/progress.hpp"
#include "record/diagnosis.hpp"
#include "session/feature.hpp"
#include "session/probe.hpp"
#include "session/telemetry.hpp"
#include "world/world.hpp"

namespace stallmap::session {

/// One measuring command: its record, its results file and its clock. Every rank has one; only rank 0's record
/// is whole, and only rank 0 writes or prints.
class Session : base::Immovable {
 public:
  /// `started` is when the process began, since --time covers the whole command.
  Session(world::World& world, base::TimePoint started, Features features = {});
  ~Session();

  [[nodiscard]] world::World& world() const { return *world_; }
  [[nodiscard]] record::RunRecord& record() { return record_; }
  [[nodiscard]] Features features() const { return features_; }
  [[nodiscard]] base::Seconds elapsed() const { return base::now() - started_; }
  /// Collective. What counts against --time. It is the longest on any rank, so that all decide alike.
  [[nodiscard]] base::Seconds agreed_elapsed() const {
    return base::Seconds(world_->max(elapsed().count()) - world_->max(left_out().count()));
  }
  /// From now on, that much does not count against --time.
  void leave_out(std::function<base::Seconds()> time) { left_out_ = std::move(time); }

  /// Rank 0 only. From now on snapshots go there. A file that exists is left alone until the first probe
  /// begins, so that a refused request destroys nothing.
  void save_to(base::OutputFile file);
  /// Empty if there is no file.
  [[nodiscard]] std::string saved_path() const;

  /// Where it is or will be.
  [[nodiscard]] std::string output_path() const { return file_ ? file_->path() : ""; }

  /// From now on every probe that is measured also gets the GPU's telemetry.
  void watch(Telemetry telemetry) { telemetry_ = std::move(telemetry); }

  void set_total_time(base::Seconds total);
  void announce(const std::string& text);
  /// Moves the bar of a command that has no time budget, as output::Progress::advance() does.
  void advance(double done, const std::string& what = "");
  /// Whether this rank draws a bar.
  [[nodiscard]] bool shows_bar() const { return progress_ && progress_->on_terminal(); }

  /// Rank 0 only. Where the lines of a table go that is printed while it is measured.
  void print_with(std::function<void(const std::string&)> print) { print_ = std::move(print); }
  /// Rank 0 only. From then on only advance() draws the bar, so that nothing is written while a row is timed.
  void print(const std::string& lines);

  /// Collective. Shows `step` as the progress, and agrees on `work`.
  void prepare(const std::string& step, const std::function<void()>& work);
  /// Collective. Saves a snapshot that marks the probe as running, runs it, and stores every rank's rows.
  void measure(const std::string& name, const std::string& step, const std::function<Result()>& probe);
  /// Collective. Adds every rank's rows to the probe's record, and marks it as passed.
  void store(const std::string& name, Result result);
  /// Rank 0 only. Adds rows to those that the probe has, and saves now and then.
  void append(const std::string& name, const std::map<std::string, record::Table>& tables);
  void skip(const std::string& name, const std::string& reason);

  /// Rank 0 only. The job goes on to its end, and then fails with this error, which is no one host's.
  void fail_at_end(const base::Error& error) { late_error_ = error; }
  [[nodiscard]] const std::optional<base::Error>& late_error() const { return late_error_; }

  /// Stores the GPUs that the failure blames.
  void note_blame(const world::JobError& failure);
  /// Marks the run, and the probe that was running, with how it ended.
  void end(const std::optional<base::Error>& error);
  /// The last snapshot.
  void save(const record::Diagnosis& diagnosis);
  /// Removes the file, if this run made it and it replaced none.
  void discard_file();

 private:
  [[nodiscard]] base::Seconds left_out() const { return left_out_() + world_->nccl_start_time(); }
  void snapshot(const record::Diagnosis* diagnosis);

  world::World* world_;
  base::TimePoint started_;
  std::function<base::Seconds()> left_out_ = [] { return base::Seconds(0); };
  Features features_;
  record::RunRecord record_;
  std::optional<base::OutputFile> file_;
  std::optional<output::Progress> progress_;
  bool printing_ = false;  ///< a table on standard output then shows the progress
  std::optional<Telemetry> telemetry_;
  std::function<void(const std::string&)> print_;
  base::TimePoint next_snapshot_;
  std::optional<base::Error> late_error_;
};

}  // namespace stallmap::session
