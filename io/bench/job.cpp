#include "io/bench/job.hpp"

#include <fmt/format.h>

#include <bit>
#include <filesystem>

#include "io/bench/file_facts.hpp"
#include "io/bench/stonewall_file.hpp"
#include "io/data/cache_proof.hpp"
#include "record/packing.hpp"
#include "session/sampling.hpp"

namespace stallmap::bench {
namespace {

namespace name = io_probe;

/// Runs what may block on the file, and names the file if it does.
template <class Work>
auto on_file(world::World& world, const std::string& path, Work work) {
  return session::off_main_thread(world, ("the file system of " + path).c_str(),
                                  [=](const auto& /*stop*/) { return work(path); });
}

}  // namespace

int node_stride(session::Session& session, const world::Placement& placement) {
  // Ranks are dealt out to the nodes in blocks, or else in turn.
  return record::Unpacker(session.world().on_root([&] {
           const auto ranks = record::from_table<record::RankRow>(session.record().ranks);
           return record::pack(
               ranks.size() > 1 && ranks[1].host != ranks[0].host ? 1 : static_cast<int>(placement.node.ranks));
         }))
      .take<int>();
}

std::string first_refusal(world::World& world, const std::function<void()>& check) {
  std::string problem;
  try {
    check();
  } catch (const base::UsageError& error) {
    problem = error.what();
  }
  for (const std::string& theirs : world.all_gather(problem)) {
    if (!theirs.empty()) return theirs;
  }
  return "";
}

BenchJob::BenchJob(session::Session& session, BenchRequest request, std::optional<base::Seconds> time)
    : session_(&session), world_(&session.world()), request_(std::move(request)), time_(time) {}

BenchJob::~BenchJob() {
  if (!own_) return;
  const base::Workers tidier(1, [own = own_](int /*index*/, const auto& /*stop*/) { own->finish(); });
  tidier.await(std::chrono::seconds(2));
}

void BenchJob::run() {
  begin();
  if (const std::string& status = request_.stonewall_file; !status.empty())
    world_->agree("looking at " + status, [&] {
      if (request_.write) return check_stonewall_file(*world_, status);
      stored_transfers_ = read_stonewall_file(*world_, status);
    });
  world_->agree("looking at the files",
                [&] { request_.write ? check_files_to_write() : fit_to_existing_files(); });
  check_memory();
  world_->open_lifeline();
  phases_left_ = request_.repetitions * ((request_.write ? 1 : 0) + (request_.read ? 1 : 0));
  for (int iteration = 0; iteration < request_.repetitions; ++iteration) {
    if (request_.write) write(iteration);
    if (request_.read) read(iteration);
  }
  world_->agree("removing the files", [&] {
    if (own_)
      on_file(*world_, file_name(request_, world_->rank()), [own = own_](const std::string&) {
        own->finish();
        return true;
      });
    own_.reset();
  });
}

std::vector<record::Finding> BenchJob::dry_run() {
  begin();
  const std::string& status = request_.stonewall_file;
  std::string problem = first_refusal(*world_, [&] {
    if (!status.empty() && world_->is_root()) try_stonewall_file(status, request_.write);
    if (request_.write) return check_files_to_write();
    on_file(*world_, file_name(request_, world_->rank()), size_of);
  });
  // Nothing was made, so nothing may be removed.
  own_.reset();
  if (problem.empty() && !request_.write) {
    if (!status.empty()) stored_transfers_ = read_stonewall_file(*world_, status);
    problem = first_refusal(*world_, [&] { fit_to_existing_files(); });
  }
  if (!problem.empty()) return session::refusal("data_unusable", problem);
  return session::refusal("too_large", first_refusal(*world_, [&] { check_memory(); }));
}

void BenchJob::begin() {
  if (time_) session_->set_total_time(*time_);
  session_->prepare("looking at the nodes", [&] {
    placement_ = world::find_placement(*world_, session_->record());
    node_stride_ = node_stride(*session_, placement_);
    if (request_.api != Api::cufile) return;
    if (const device::CudaStatus status = device::cuda_status();
        status.state != device::CudaStatus::State::ready)
      throw base::UsageError("-a CUFILE needs a GPU, but " + status.problem);
    gpu_ =
        session::open_device(*session_, session::choose_device(*world_, session::DeviceWish::cuda), placement_);
  });
  record::Attributes& settings = session_->record().settings;
  settings["block_bytes"] = static_cast<std::int64_t>(request_.block);
  settings["transfer_bytes"] = static_cast<std::int64_t>(request_.transfer);
  settings["memory_bytes_per_rank"] =
      static_cast<double>(request_.transfer) * request_.threads * request_.queue_depth;
  settings["scratch_bytes_per_node"] =
      request_.write && request_.api != Api::s3
          ? static_cast<double>(request_.block * request_.segments) * static_cast<double>(placement_.node.ranks)
          : 0;
}

void BenchJob::check_memory() {
  const double needed = static_cast<double>(request_.transfer) * request_.threads * request_.queue_depth *
                        static_cast<double>(placement_.node.ranks);
  if (needed > 0.8 * static_cast<double>(placement_.node.memory_bytes))
    throw base::UsageError(
        fmt::format("the buffers would take {} of the node's memory; lower -t, --threads or --queue-depth",
                    base::format_size(needed)));
}

void BenchJob::check_files_to_write() {
  if (!request_.file_per_rank && !world_->is_root()) return;
  const std::string path = file_name(request_, world_->rank());
  own_ = own_target(request_, path);
  // Other nodes' files may be on disks of their own, so only this node's are counted.
  const base::Bytes needed =
      request_.block * request_.segments *
      static_cast<base::Bytes>(request_.file_per_rank ? placement_.node.ranks : world_->size());
  const bool bounded = request_.stonewall || time_ || request_.path.find('@') != std::string::npos;
  on_file(*world_, path,
          [own = own_, needed, bounded,
           files = static_cast<base::Bytes>(request_.file_per_rank ? placement_.node.ranks : 1)](
              const std::string& file) {
            own->check();
            if (own->object()) return true;
            std::error_code error;
            const std::filesystem::path folder = std::filesystem::absolute(file).parent_path();
            const std::uintmax_t free =
                std::filesystem::space(std::filesystem::exists(folder) ? folder : folder.parent_path(), error)
                    .available;
            // The node's other ranks have files as large.
            const std::uintmax_t freed =
                std::filesystem::is_regular_file(file) ? std::filesystem::file_size(file) * files : 0;
            if (!error && !bounded && needed > free + freed && !std::filesystem::is_block_file(file) &&
                !std::filesystem::is_character_file(file))
              throw base::UsageError(fmt::format(
                  "{} has {} free, and the test would write {}; lower -b or -s, or stop early with -D",
                  folder.string(), base::format_size(free), base::format_size(needed)));
            return true;
          });
}

void BenchJob::fit_to_existing_files() {
  const std::string path = file_name(request_, world_->rank());
  const base::Bytes size = on_file(*world_, path, size_of).bytes;
  if (!request_.block_given) {
    const auto share = static_cast<base::Bytes>(world_->min(static_cast<double>(size))) / request_.segments /
                       static_cast<base::Bytes>(request_.file_per_rank ? 1 : world_->size());
    if (!request_.transfer_given)
      request_.transfer = std::clamp<base::Bytes>(std::bit_floor(share), request_.direct ? 4 * base::kKiB : 8,
                                                  request_.transfer);
    request_.block = std::max<base::Bytes>(share / request_.transfer, 1) * request_.transfer;
    session_->record().settings["block_bytes"] = static_cast<std::int64_t>(request_.block);
    session_->record().settings["transfer_bytes"] = static_cast<std::int64_t>(request_.transfer);
  }
  // A write that was stonewalled leaves less, and is read with a stonewall too.
  const Extent extent(request_, world_->rank(), world_->size());
  const std::uint64_t there = extent.transfers_within(size);
  if (there >= std::min(extent.transfers(), stored_transfers_) ||
      (there > 0 && request_.stonewall && request_.random_offsets == 0))
    return;
  const base::Bytes needed =
      Extent(request_, request_.file_per_rank ? 0 : world_->size() - 1, world_->size()).end();
  throw base::UsageError(fmt::format("{} has {}, and the test would read {} of it{}", path,
                                     base::format_size(size), base::format_size(needed),
                                     request_.block_given ? "; lower -b or -s, or leave -b out" : ""));
}

std::optional<base::Seconds> BenchJob::time_for_phase() {
  const int phases = phases_left_--;
  if (!time_) return request_.stonewall;
  const base::Seconds left = 0.9 * *time_ - session_->agreed_elapsed();
  return std::clamp<base::Seconds>(
      left / phases,
      std::min<base::Seconds>(std::chrono::milliseconds(10), request_.stonewall.value_or(*time_)),
      request_.stonewall.value_or(*time_));
}

void BenchJob::write(int iteration) {
  session_->measure(name::kWrite, "writing", [&] {
    Task task{request_, file_name(request_, world_->rank()), world_->rank(), true};
    if (own_) task.object = own_->object();
    if (own_)
      on_file(*world_, task.path, [own = own_](const std::string&) {
        own->create();
        return true;
      });
    world_->barrier();
    const bool seen = task.object || on_file(*world_, task.path, [](const std::string& path) {
                        return ::access(path.c_str(), F_OK) == 0;
                      });
    if (!seen)
      throw base::UsageError(fmt::format(
          "it does not see {}, which rank 0 made; use a file system that the nodes share, or -F", task.path));
    session::pause(*world_, request_.pause);
    task.request.stonewall = time_for_phase();
    const std::uint64_t transfers = Extent(request_, task.owner, world_->size()).transfers();
    PhaseResult result = run_phase(*session_, task, transfers);
    written_.clear();
    for (const std::string& count : world_->all_gather(
             record::pack(std::min(static_cast<std::uint64_t>(result.row.operations), transfers))))
      written_.push_back(record::Unpacker(count).take<std::uint64_t>());
    store(name::kWrite, iteration, std::move(result));
    if (!request_.stonewall_file.empty())
      write_stonewall_file(*world_, request_.stonewall_file, std::ranges::min(written_));
    if (request_.check_write) {
      auto [check, count] = prepare_read(iteration);
      check.checks = true;
      check.request.stonewall.reset();
      check.request.least_time = {};
      check.request.wear_out = false;
      run_phase(*session_, check, count);
    }
    return session::Result{};
  });
}

std::pair<Task, std::uint64_t> BenchJob::prepare_read(int iteration) {
  const int owner = owner_to_read(request_, world_->rank(), world_->size(), node_stride_, iteration);
  const Task task{request_, file_name(request_, owner), owner, false, request_.check_read};
  const Extent extent(request_, owner, world_->size());
  const auto size = on_file(*world_, task.path, [](const std::string& path) {
    try {
      return size_of(path);
    } catch (const base::UsageError& error) {
      throw base::MeasurementError(error.what());
    }
  });
  const std::uint64_t transfers =
      request_.write ? written_.at(static_cast<std::size_t>(owner))
                     : std::min(stored_transfers_,
                                request_.stonewall ? extent.transfers_within(size.bytes) : extent.transfers());
  if (request_.api == Api::s3) return {task, transfers};
  if (request_.cold) {
    // Its writer's node must flush it too, or the reads would wait for that.
    for (const std::string& path : {file_name(request_, world_->rank()), task.path}) {
      on_file(*world_, path, [](const std::string& file) {
        evict(file);
        return true;
      });
      world_->patient_max(0);
    }
  } else {
    Task warming = task;
    warming.checks = false;
    BenchRequest& plain = warming.request;
    plain.api = Api::posix;
    plain.random_offsets = 0;
    // cached_fraction shows it if --time cut the warming short.
    ++phases_left_;
    plain.stonewall = time_for_phase();
    if (!time_) plain.stonewall.reset();
    plain.wear_out = false;
    plain.least_time = {};
    run_phase(*session_, warming,
              request_.random_offsets > 0 ? extent.transfers_within(size.bytes) : transfers);
  }
  return {task, transfers};
}

void BenchJob::read(int iteration) {
  session_->measure(name::kRead, "reading", [&] {
    auto [task, transfers] = prepare_read(iteration);
    session::pause(*world_, request_.pause);
    task.request.stonewall = time_for_phase();
    PhaseResult result = run_phase(*session_, task, transfers);
    const auto [holes, system] = on_file(*world_, task.path, [](const std::string& path) {
      return std::pair(::access(path.c_str(), R_OK) == 0 ? size_of(path).hole_fraction : 0,
                       data::file_system_of(path).kind);
    });
    // What this run wrote has no holes where it reads.
    result.row.hole_fraction = request_.write ? 0 : holes;
    // One rank's read-ahead can bring its neighbour's data, so the proof is for the job as a whole.
    const double stored = world_->sum(static_cast<double>(result.row.bytes) * (1 - result.row.hole_fraction));
    const double counted =
        world_->sum(result.row.kernel_bytes < 0 ? NAN : static_cast<double>(result.row.kernel_bytes));
    result.row.cached_fraction = data::cached_fraction(
        {system, result.row.path == "direct", static_cast<base::Bytes>(stored),
         std::isnan(counted) ? std::nullopt : std::optional(static_cast<base::Bytes>(counted))});
    if (request_.api == Api::s3) result.row.cached_fraction = 0;
    store(name::kRead, iteration, std::move(result));
    return session::Result{};
  });
}

void BenchJob::store(const char* probe, int iteration, PhaseResult result) {
  if (session_->record().find_probe(name::kFiles) == nullptr) {
    TestFileRow file = on_file(*world_, file_name(request_, world_->rank()), describe_file);
    file.rank = world_->rank();
    session_->store(name::kFiles, {"", {}, {{"ranks", record::to_table(std::vector{file})}}});
  }
  result.row.iteration = iteration;
  std::map<std::string, record::Table> tables{
      {"ranks", world_->gather(record::to_table(std::vector{result.row}))},
      {"progress",
       world_->gather(record::to_table(result.tally.progress(iteration, world_->rank(), request_.transfer)))}};
  // A repetition has up to 128 intervals for each rank, and only the first is judged.
  if (std::int64_t{iteration} * world_->size() > 10'000) tables.erase("progress");
  tallies_[probe].merge(std::move(result.tally));
  session_->record().probe(probe).tables["latency"] =
      world_->gather(record::to_table(tallies_[probe].latencies(world_->rank())));
  if (world_->is_root()) session_->append(probe, tables);
}

}  // namespace stallmap::bench
