#include "io/bench/phase.hpp"

#include <fmt/format.h>

#include "io/bench/file_facts.hpp"
#include "io/data/cache_proof.hpp"
#include "session/sampling.hpp"

namespace stallmap::bench {
namespace {

/// All that the threads touch, since they may be abandoned.
struct Shared {
  Shared(const Task& task, const Extent& extent, std::uint64_t transfers)
      : cursor(extent, transfers,
               [path = task.path, cold = !task.writes && task.request.cold && !task.request.direct] {
                 if (cold) evict(path);
               }),
        tallies(static_cast<std::size_t>(task.request.threads)) {}

  std::unique_ptr<Engine> engine;
  Cursor cursor;
  std::vector<Tally> tallies;
};

class Phase : base::Immovable {
 public:
  Phase(session::Session& session, const Task& task, std::uint64_t transfers)
      : session_(&session),
        world_(&session.world()),
        transfers_(transfers),
        task_(&task),
        shared_(std::make_shared<Shared>(task, Extent(task.request, task.owner, world_->size()), transfers)) {
    constexpr std::array kMakers{make_posix_engine, make_uring_engine, make_mpi_engine, make_cufile_engine,
                                 make_s3_engine};
    shared_->engine = kMakers.at(static_cast<std::size_t>(task.request.api))(task);
  }
  ~Phase() { shared_->cursor.stop(); }

  base::Seconds open() {
    return stage("to open", 1, [](Shared& shared, int /*lane*/) { shared.engine->open(); });
  }
  base::Seconds close() {
    return stage(task_->writes && task_->request.fsync ? "to sync" : "to close", 1,
                 [](Shared& shared, int /*lane*/) { shared.engine->close(); });
  }
  base::Seconds transfer(std::uint64_t count, base::Seconds least, std::optional<base::Seconds> most) {
    shared_->cursor.aim(count, least, most);
    return stage(task_->writes ? "to write" : "to read", task_->request.threads, [](Shared& shared, int lane) {
      try {
        shared.engine->run(lane, shared.cursor, shared.tallies[static_cast<std::size_t>(lane)]);
      } catch (...) {
        shared.cursor.stop();
        throw;
      }
    });
  }
  [[nodiscard]] Shared& shared() const { return *shared_; }

 private:
  /// Returns the transfers so far.
  std::uint64_t show_progress() {
    const std::uint64_t done = shared_->cursor.handed_out();
    const std::optional<base::Seconds>& stonewall = task_->request.stonewall;
    session_->advance(std::fmax(static_cast<double>(done) / static_cast<double>(transfers_),
                                stonewall ? (base::now() - began_) / *stonewall : 0));
    return done;
  }

  base::Seconds stage(const char* verb, int threads, void (*work)(Shared&, int)) {
    const std::string what = fmt::format("the file system {} {}", verb, task_->path);
    if (task_->request.api != Api::mpiio) {
      return session::timed_off_main_thread(
          *world_, what, threads,
          [shared = shared_, work](int lane, const auto& /*stop*/) { work(*shared, lane); },
          [&] { return show_progress(); });
    }
    base::Seconds time{};
    world_->blocking(
        what,
        [&](world::Pulse& pulse) {
          shared_->cursor.on_transfer = [&] {
            pulse.beat();
            if (session_->shows_bar()) show_progress();
          };
          const base::TimePoint start = base::now();
          work(*shared_, 0);
          time = base::now() - start;
        },
        world::WaitOn::this_rank);
    return time;
  }

  session::Session* session_;
  world::World* world_;
  std::uint64_t transfers_;
  base::TimePoint began_ = base::now();
  const Task* task_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace

PhaseResult run_phase(session::Session& session, const Task& task, std::uint64_t transfers) {
  world::World& world = session.world();
  const BenchRequest& request = task.request;
  Phase phase(session, task, transfers);
  const Cursor& cursor = phase.shared().cursor;
  PhaseResult result;
  PhaseRow& row = result.row;
  world.start_together();
  const std::optional<base::Bytes> kernel_before = data::process_read_bytes();
  const base::Seconds cpu_before = base::process_cpu_time();
  row.open_seconds = phase.open().count();
  row.transfer_seconds = phase.transfer(transfers, request.least_time, request.stonewall).count();
  if (request.wear_out) {
    row.stonewall_bytes = static_cast<std::int64_t>(cursor.handed_out() * request.transfer);
    row.stonewall_seconds = row.transfer_seconds;
    const auto most = static_cast<std::uint64_t>(world.patient_max(static_cast<double>(cursor.handed_out())));
    row.transfer_seconds +=
        phase.transfer(request.least_time.count() > 0 ? most : std::min(most, transfers), {}, std::nullopt)
            .count();
  }
  row.close_seconds = phase.close().count();
  row.cpu_seconds = (base::process_cpu_time() - cpu_before).count();
  if (const auto kernel_after = data::process_read_bytes(); kernel_before && kernel_after)
    row.kernel_bytes = static_cast<std::int64_t>(*kernel_after - *kernel_before);
  row.rank = world.rank();
  row.operations = static_cast<std::int64_t>(cursor.handed_out());
  row.bytes = row.operations * static_cast<std::int64_t>(request.transfer);
  row.add(phase.shared().engine->take_requests());
  row.path = phase.shared().engine->path_taken();
  for (Tally& tally : phase.shared().tallies) result.tally.merge(std::move(tally));
  world.patient_max(0);
  return result;
}

}  // namespace stallmap::bench
