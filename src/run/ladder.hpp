#pragma once

#include "io/data/read_ahead.hpp"
#include "run/schedule.hpp"
#include "run/training.hpp"
#include "run/trials.hpp"
#include "session/session.hpp"
#include "workload/request.hpp"

namespace stallmap::run {

/// The probes of `run`: each stage alone, then the stages added one by one up to the whole pipeline.
class Ladder {
 public:
  Ladder(session::Session& session, const workload::Request& request, const Sizes& sizes, Training& training,
         const world::Placement& placement);

  /// Collective. Ends at `total` on the session's clock. `stages` is a first guess, which each probe improves.
  void climb(base::Seconds total, const StageTimes& stages);

 private:
  void run_phase(const std::string& name, const session::Budget& budget);
  session::Result run_steps(const session::Budget& budget, const StepParts& parts,
                            base::Seconds* step_time = nullptr);
  void pipeline_with_checkpoints(const session::Budget& budget);
  void run_trials();
  /// Collective. Runs the trial, unless the pipeline needs its time.
  void attempt(const char* name, const std::string& what,
               const std::function<session::Result(base::Seconds)>& trial);
  [[nodiscard]] base::Seconds time_left() const;
  [[nodiscard]] std::optional<base::SamplesPerSecond> read_pace() const;
  session::Result reduce_beside_reads(const session::Budget& budget);
  session::Result prep_alone(const session::Budget& budget);
  session::Result fetch_alone(const session::Budget& budget);
  session::Result with_prep(const session::Budget& budget, const std::shared_ptr<data::ReadAhead>& files,
                            base::Workers* readers);
  session::Result whole_pipeline(const session::Budget& budget, std::size_t read_ahead_files);
  session::Result with_workers(const session::Budget& budget);
  [[nodiscard]] StepParts compute_and_reduce() const;

  session::Session* session_;
  world::World* world_;
  const workload::Request* request_;
  const Sizes* sizes_;
  Training* training_;
  int nodes_;
  Trials trials_;
  base::Seconds total_{};
  base::Seconds synchronous_{};  ///< the step with its all-reduce
  bool may_try_prefetch_ = false;
  bool bursty_ = false;
  bool reads_block_ = false;  ///< on any rank, and do not just wait for a CPU
  double prep_blocked_ = 0;   ///< see PrepRow::blocked_share()
  StageTimes stages_;
};

}  // namespace stallmap::run
