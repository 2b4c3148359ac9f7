#pragma once

#include <memory>
#include <string>

#include "io/data/rank_files.hpp"
#include "io/data/scratch_folder.hpp"
#include "session/session.hpp"
#include "workload/request.hpp"
#include "workload/sample_choice.hpp"
#include "world/placement.hpp"

namespace stallmap::workload {

/// The files of a run. The list is the same on every rank, and the folder may differ.
struct DataSet {
  std::string folder;
  Samples samples;
  bool complete = true;  ///< whether the list is the whole tree
  bool synthetic = false;
  std::shared_ptr<record::SkipLog> skipped = std::make_shared<record::SkipLog>();
};

/// That share of the command's time, for work that other ranks wait for and so must end before they time out.
base::Seconds part_of_time(const world::World& world, const Request& request, double share);

/// Collective. The request's folder, or else a scratch set.
DataSet obtain_data_set(session::Session& session, const Request& request, const world::Placement& placement,
                        std::optional<data::ScratchFolder>& scratch);

/// Collective. The same for a dry run, which writes nothing. It records the space and the sample size. If the
/// folder is unusable, `problem` says why, and the set is as the workload describes it.
DataSet dry_run_data_set(session::Session& session, const Request& request, std::string& problem);

/// This rank's view of the set.
std::shared_ptr<data::RankFiles> open_rank_files(const world::World& world, const Request& request,
                                                 const DataSet& data);

/// Collective. Stores the probe "data", with what every rank has skipped so far.
void store_data_set(session::Session& session, const DataSet& data);

}  // namespace stallmap::workload
