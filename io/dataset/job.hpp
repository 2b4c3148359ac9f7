#pragma once

#include <optional>

#include "io/data/manifest.hpp"
#include "session/job.hpp"
#include "session/session.hpp"
#include "workload/request.hpp"

namespace stallmap::dataset {

/// The job of `stallmap dataset`. A file gets its name only once it is on storage, so a later run keeps those
/// that it finds.
class DatasetJob final : public session::Job {
 public:
  DatasetJob(session::Session& session, workload::Request request, int threads)
      : session_(&session), world_(&session.world()), request_(std::move(request)), threads_(threads) {}

  void run() override;
  std::vector<record::Finding> dry_run() override;

 private:
  struct Tally;

  /// Collective. The files that are still to be written. Throws a UsageError if the folder holds something
  /// else.
  double count_missing();
  /// Collective. Throws a UsageError if so many do not fit.
  void check_room(double files);
  /// Collective. Runs the threads over this rank's files, which they only count unless `write`.
  std::shared_ptr<Tally> go_through_files(bool write, double bytes_to_write);

  session::Session* session_;
  world::World* world_;
  workload::Request request_;
  int threads_;
  std::shared_ptr<data::ManifestWriter> manifest_;
};

}  // namespace stallmap::dataset
