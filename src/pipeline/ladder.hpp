#pragma once

#include "pipeline/rig.hpp"
#include "pipeline/schedule.hpp"
#include "probe/session.hpp"

namespace stallmap::pipeline {

/// The probes of `run`: each stage alone, then the stages added one by one up to the whole pipeline.
class Ladder {
 public:
  Ladder(probe::Session& session, const Request& request, const Sizes& sizes, Rig& rig, int nodes);

  /// Collective. Ends at `total` on the session's clock. `stages` is a first guess, which each probe improves.
  void climb(core::Seconds total, const StageTimes& stages);

 private:
  void run_phase(const std::string& name, const probe::Budget& budget);
  probe::Result run_steps(const probe::Budget& budget, const StepParts& parts,
                          core::Seconds* step_time = nullptr);
  probe::Result prep_alone(const probe::Budget& budget);
  probe::Result fetch_alone(const probe::Budget& budget);
  probe::Result with_prep(const probe::Budget& budget, const std::shared_ptr<io::ReadAhead>& files,
                          const core::Workers* readers);
  probe::Result whole_pipeline(const probe::Budget& budget);
  [[nodiscard]] StepParts compute_and_reduce() const;

  probe::Session* session_;
  world::World* world_;
  const Request* request_;
  const Sizes* sizes_;
  Rig* rig_;
  int nodes_;
  StageTimes stages_;
};

}  // namespace stallmap::pipeline
