#pragma once

#include <optional>

#include "session/job.hpp"
#include "workload/data_set.hpp"

namespace stallmap::prep {

/// The job of `stallmap prep`: P at 1, 2, 4, ... threads on each rank.
class PrepJob final : public session::Job {
 public:
  PrepJob(session::Session& session, workload::Request request)
      : session_(&session), world_(&session.world()), request_(std::move(request)) {}

  void run() override;
  std::vector<record::Finding> dry_run() override;

 private:
  /// Collective. Returns the thread counts.
  std::vector<int> begin();

  session::Session* session_;
  world::World* world_;
  workload::Request request_;
  world::Placement placement_;
  std::optional<data::ScratchFolder> scratch_;
};

}  // namespace stallmap::prep
