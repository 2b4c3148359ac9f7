#pragma once

#include <functional>

#include "collectives/links/links.hpp"
#include "collectives/transport/step_traffic.hpp"
#include "record/inventory_rows.hpp"
#include "session/device_choice.hpp"
#include "session/session.hpp"
#include "validate/rows.hpp"
#include "world/placement.hpp"

namespace stallmap::validate {

/// Collectives and load on the job's device. No group spans a dead path, or has a node with a dead port. All of
/// it is collective.
class GroupProbes {
 public:
  /// `links_broke` looks whether a path has just died. If one has, a collective that does not end is given up.
  /// In a job `on_gpus`, a rank with an emulated device stands by.
  GroupProbes(session::Session& session, device::Device& device, bool on_gpus,
              std::function<bool()> links_broke);

  /// All-reduce and all-to-all within each leaf, and across the job. `link_rate` sets their size, and may be
  /// NaN.
  session::Result measure_collectives(double link_rate, base::Seconds until);
  /// Steps of GEMMs with an overlapped all-reduce, until that time on the session's clock.
  session::Result load(base::Seconds until, std::int64_t cycle);
  void close();

 private:
  /// This rank's leaf, or "" for the whole job; and a name that it shares with the rest of its group.
  struct Scope {
    std::string leaf;
    std::string domain;
    bool alive = true;
    bool left_out = false;  ///< of a group that goes on without it
  };

  Scope scope_of(bool whole_job);
  /// It keeps an error for finish(), since a dead path may explain that.
  base::Poll poll();
  /// Waits for the collectives in flight, and returns when they ended on this rank. Nothing if they were given
  /// up, after which there are no more.
  std::optional<base::TimePoint> finish();
  void connect();
  /// A collective that hangs, or is wrong, is so on all its ranks. So each GPU then does one alone, and this
  /// throws if one cannot.
  void examine_gpus();
  void verify(const transport::StepTraffic& traffic);
  /// This rank's time for one call. Nothing if it was given up.
  std::optional<double> time_calls(const transport::StepTraffic& traffic, bool first);
  /// Returns the GPU's own time.
  double step(bool with_traffic);
  base::Bytes size_for(base::Collective collective, double link_rate);
  GroupTimeRow time_one(base::Collective collective, const Scope& scope, base::Bytes bytes);

  session::Session* session_;
  world::World* world_;
  device::Device* device_;
  bool on_gpus_;
  bool stands_by_ = false;  ///< NCCL cannot have this rank
  std::unique_ptr<device::Trainer> trainer_;
  std::optional<transport::StepTraffic> alone_;  ///< for examine_gpus(), when allocating might hang
  std::vector<std::unique_ptr<transport::StepTraffic>> traffic_;  ///< the first is for load()
  std::unique_ptr<transport::Communicator> communicator_;  ///< after the memory, so that it is aborted first
  std::string backend_;
  std::function<bool()> links_broke_;
  std::exception_ptr error_;
  std::string load_domain_;
  base::Bytes load_bytes_ = 0;
  std::vector<HeatRow> heat_;
  std::optional<base::TimePoint> load_began_;
};

/// Each node's facts, and the counters of its ports from the job's start to its end.
class Inventory {
 public:
  /// Collective. Stores the facts.
  Inventory(session::Session& session, const world::Placement& placement,
            const std::vector<links::RailPortRow>& ports, const session::DeviceChoice& choice);
  /// Just after the links were loaded.
  void read_pcie_links();
  /// Collective. Stores them again, with the counters.
  void store();

 private:
  session::Session* session_;
  bool leads_;
  std::vector<record::FactRow> facts_;
  std::vector<record::FactRow> pcie_;
  std::vector<links::PortWatch> watches_;
  std::vector<links::CounterRiseRow> rises_;
};

/// Collective. A rank's rate, which is measured again for a while as long as any rank's would be reported. A
/// virtual machine's neighbour can slow a CPU for a moment. `loss` is the one that fails.
double settled_cpu_rate(world::World& world, double loss, const std::function<double()>& best_so_far);

/// Collective. The same work on every CPU, by its CPU time, so that a busy node is not called a slow one.
session::Result measure_cpus(world::World& world, const world::Placement& placement, double loss);

/// Collective. Throws a UsageError unless every node can list the folder.
void check_storage(world::World& world, const std::string& folder);
/// Collective. Cold reads on all nodes at once; then on those that lag, and on one that does not, alone.
session::Result measure_storage(session::Session& session, const std::string& folder, base::Seconds time);

struct RailTimes {
  base::Seconds spare_until{};  ///< on the session's clock
  base::Seconds until{};
};

/// Collective. Tests one rail: rank 0 plans each round, and all run it. Of a soak's cycles, it keeps the
/// flows of the last and of the first few that found a fault. Returns the usual rate of a link, or NaN.
double measure_rail(session::Session& session, links::RailSet& rails, links::LinkPass& pass,
                    base::Bytes capacity, const RailTimes& times, std::int64_t cycle);

}  // namespace stallmap::validate
