#include "collectives/sweep/job.hpp"

#include <fmt/format.h>

#include <bit>

#include "base/statistics.hpp"
#include "collectives/sweep/data_check.hpp"
#include "collectives/sweep/judge.hpp"
#include "collectives/sweep/judge/evidence.hpp"
#include "collectives/sweep/timing.hpp"
#include "device/gpu_facts.hpp"
#include "session/sampling.hpp"
#include "world/ports.hpp"

namespace stallmap::sweep {
namespace {

namespace name = collective_probe;

/// Rank 0 holds them all. Beyond these, a loop is stored only if its data was wrong.
constexpr std::size_t kMostSamples = 2'000'000;
constexpr std::int64_t kMostTimes = 2'000'000;
constexpr std::int64_t kMostLoops = 100'000;
constexpr std::int64_t kFewestLoops = 128;

int rank_of(const transport::Seat& seat) {
  return seat.group.ranks.at(static_cast<std::size_t>(seat.group.place));
}

constexpr double kMostCountedSizes = 1e6;

/// nccl-tests prints one for sendrecv too.
bool has_reduction_name(base::Collective collective) {
  return base::reduces(collective) || collective == base::Collective::sendrecv;
}

}  // namespace

SweepJob::SweepJob(session::Session& session, SweepRequest request, session::Destination report)
    : session_(&session), world_(&session.world()), request_(std::move(request)), report_(std::move(report)) {}

void SweepJob::run() {
  if (const std::string problem = begin(); !problem.empty()) throw base::UsageError(problem);
  session_->prepare("connecting the ranks", [&] { connect(); });
  const std::vector<transport::Call> all = series();
  session_->measure(name::kSweep, "timing " + name_of(request_.collective), [&] { return sweep(all); });
  store_transport();
  world_->agree("closing the communicator", [&] { backend_->close(); });
  if (layout_) {
    if (const auto wrong = wrong_data(*layout_, timed_loops(session_->record())))
      session_->fail_at_end(base::MeasurementError("wrong data: " + wrong->text));
    if (report_.wanted())
      report_.write(nccl_tests_json(session_->record(), diagnose_collective(session_->record())));
  }
}

std::vector<record::Finding> SweepJob::dry_run() {
  return session::refusal("too_large", begin());
}

std::string SweepJob::begin() {
  std::string problem;
  session_->prepare("looking at the nodes", [&] {
    std::tie(colour_, group_) = own_group(*world_);
    refuse_what_the_group_cannot_do();
    placement_ = world::find_placement(*world_, session_->record());
    const session::DeviceChoice choice = session::choose_device(*world_, request_.device);
    choice.store(session_->record().settings);
    take_seats(choice);
    problem = fit_into_memory();
  });
  if (placement_.nodes > 1 && placement_.rank.local_rank == 0) ports_ = world::list_ports("/sys", "");
  std::erase_if(ports_, [](const record::PortRow& port) { return !is_up(port); });
  return problem;
}

void SweepJob::refuse_what_the_group_cannot_do() const {
  const int members = group_.size() * request_.gpus;
  if (const double smallest = world_->min(members);
      base::has_root(request_.collective) && request_.root >= smallest)
    throw base::UsageError(fmt::format("-r {} is not a rank of a group of {}", request_.root, smallest));
  if (request_.collective == base::Collective::hypercube &&
      (request_.gpus > 1 || !std::has_single_bit(static_cast<unsigned>(members))))
    throw base::UsageError(
        "hypercube needs one GPU on each rank, and a number of ranks that is a power of two");
}

void SweepJob::take_seats(const session::DeviceChoice& choice) {
  const int gpus = request_.gpus;
  if (!choice.cuda && gpus > 1)
    throw base::UsageError(
        fmt::format("-g and -t need GPUs; over MPI, start a rank in place of each, as in mpirun -np {}",
                    gpus * world_->size()));
  if (!choice.cuda &&
      (request_.loop.graph_launches > 0 || request_.registration != transport::Registration::none))
    throw base::UsageError("-G and -R need GPUs");
  if (gpus == 1) return seats_.push_back({session::open_device(*session_, choice, placement_), group_});
  std::vector<int> members;
  for (const int rank : group_.ranks) {
    for (int own = 0; own < gpus; ++own) members.push_back(rank * gpus + own);
  }
  for (auto& gpu : session::open_gpus(*session_, gpus, placement_))
    seats_.push_back({std::move(gpu), {members, world_->rank() * gpus + static_cast<int>(seats_.size())}});
}

std::string SweepJob::fit_into_memory() {
  const bool emulated = seats_.front().device->emulated();
  double free = INFINITY;
  for (const transport::Seat& seat : seats_) {
    seat.device->make_current();
    free = std::min(free, static_cast<double>(seat.device->free_bytes()));
  }
  // NCCL needs buffers of its own. MPI may make two copies of a whole message.
  const double own = emulated ? 0.85 * std::min(free, static_cast<double>(placement_.node.memory_bytes)) /
                                    static_cast<double>(placement_.node.ranks) / 4
                              : (free - std::min(free / 4, 4.0 * base::kGiB)) / 2;
  const auto room = static_cast<base::Bytes>(world_->min(own));
  record::Attributes& settings = session_->record().settings;
  const char* memory = emulated ? "host" : "GPU";
  if (request_.most > room && request_.least <= room) {
    const std::string notice = fmt::format("-e is lowered from {} to {}, which is what fits into {} memory",
                                           base::format_size(request_.most), base::format_size(room), memory);
    session_->announce(notice);
    settings["size_notice"] = notice;
    request_.most = room;
  }
  settings["max_bytes"] = static_cast<std::int64_t>(request_.most);
  settings[emulated ? "memory_bytes_per_rank" : "gpu_memory_bytes"] = 2 * static_cast<double>(request_.most);
  settings["scratch_bytes_per_node"] = std::int64_t{0};
  if (request_.least <= room) return "";
  return fmt::format("a size of {} does not fit into {} memory, where the largest is {}; lower -b",
                     base::format_size(request_.least), memory, base::format_size(room));
}

void SweepJob::connect() {
  std::vector<MemberRow> members;
  for (const transport::Seat& seat : seats_) {
    const device::Description gpu = seat.device->describe();
    members.push_back({.rank = rank_of(seat), .group = colour_, .pid = ::getpid(), .device = gpu.ordinal});
    if (seat.device->emulated()) continue;
    const device::GpuFacts facts = session::off_main_thread(
        *world_, "NVML", [gpu](const auto& /*stop*/) { return device::gpu_facts(gpu.uuid); });
    if (facts.nvlink_ends) members.back().nvlinks = std::ssize(*facts.nvlink_ends);
  }
  if (transport::Seat& first = seats_.front(); first.device->emulated()) {
    first.buffers = transport::Buffers::allocate(*world_, *first.device, request_.most);
    backend_ = transport::connect_mpi_backend(*world_, group_, first.buffers);
  } else {
    // Otherwise a graph's launch may wait for the other GPUs' graphs, which the same thread has yet to launch.
    if (seats_.size() > 1 && request_.loop.graph_launches > 0) ::setenv("NCCL_GRAPH_MIXING_SUPPORT", "0", 0);
    tap_.emplace(request_.console);
    session_->record().environment.merge(transport::describe_nccl(*world_));
    backend_ = transport::connect_nccl_seats(*world_, group_, seats_, request_.most, request_.registration);
    if (request_.registration != transport::Registration::none &&
        world_->min(std::ranges::all_of(seats_, &transport::Seat::registered) ? 1 : 0) == 0) {
      session_->announce("-R has no effect: NCCL did not register the buffers. NCCL_DEBUG=INFO may say why");
      session_->record().settings["registration"] = std::int64_t{0};
    }
  }
  session_->store(name::kGroups, {backend_->name(), {}, {{"members", record::to_table(members)}}});
  if (world_->is_root()) layout_.emplace(session_->record());
}

std::vector<transport::Call> SweepJob::series() {
  const bool rooted = base::has_root(request_.collective);
  const int roots =
      rooted && request_.root < 0 ? static_cast<int>(world_->min(seats_.front().group.size())) : 1;
  if (!base::reduces(request_.collective)) request_.reductions = {transport::Reduce::sum};
  std::vector<transport::Call> all;
  for (const transport::Element element : request_.elements) {
    const std::string obstacle =
        backend_->obstacle({request_.collective, element, transport::Reduce::sum, 0, request_.most});
    if (request_.elements.size() == 1 && !obstacle.empty())
      throw base::UsageError(fmt::format("-d {}: {}", name_of(element), obstacle));
    if (world_->max(obstacle.empty() ? 0 : 1) > 0) {
      session_->announce(fmt::format("type {} is left out: {}", name_of(element),
                                     obstacle.empty() ? "some ranks lack it" : obstacle));
      continue;
    }
    for (const transport::Reduce reduce : request_.reductions) {
      for (int turn = 0; turn < roots; ++turn)
        all.push_back({request_.collective, element, reduce, std::max(request_.root, 0) + turn, 0, false,
                       request_.spread});
    }
  }
  return all;
}

session::Result SweepJob::sweep(const std::vector<transport::Call>& series) {
  if (world_->is_root()) session_->print(collective_header(session_->record()));
  double sizes = 0;
  for (base::Bytes size = request_.least; size <= request_.most && sizes < kMostCountedSizes;
       size = request_.size_after(size))
    ++sizes;
  // An endless sweep has no part that is done.
  planned_cases_ = request_.cycles == 0 || sizes >= kMostCountedSizes
                       ? NAN
                       : 2 * sizes * static_cast<double>(request_.cycles) * static_cast<double>(series.size());
  bool in_time = true;
  for (auto call = series.begin(); in_time && call != series.end(); ++call) {
    warm_up(*call);
    if (call == series.begin()) store_transport();
    for (std::int64_t cycle = 0; in_time && (request_.cycles == 0 || cycle < request_.cycles); ++cycle)
      in_time = run_cycle(*call, cycle);
  }
  return {backend_->name(), {{"cases", cases_}, {"out_of_time", std::int64_t{in_time ? 0 : 1}}}, {}};
}

void SweepJob::warm_up(transport::Call call) {
  for (call.requested = request_.least; request_.warm_ups > 0 && call.requested <= request_.most;
       call.requested *= 2) {
    session_->advance(static_cast<double>(cases_) / planned_cases_,
                      "warming up at " + base::format_size(call.requested));
    backend_->prepare(call);
    run_untimed(*world_, *backend_, request_.warm_ups);
  }
}

bool SweepJob::run_cycle(transport::Call call, std::int64_t cycle) {
  base::Seconds expected{};
  for (call.requested = request_.least; call.requested <= request_.most;
       call.requested = request_.size_after(call.requested)) {
    if (request_.time && cases_ > 0 &&
        world_->max((session_->elapsed() + expected).count()) > request_.time->count())
      return false;
    session_->advance(
        static_cast<double>(cases_) / planned_cases_,
        fmt::format("timing {} at {}", name_of(call.collective), base::format_size(call.requested)));
    const base::TimePoint start = base::now();
    const base::Bytes next = request_.size_after(call.requested);
    call.in_place = false;
    const RateRow apart = measure(call, cycle, next > request_.most);
    call.in_place = true;
    const RateRow in_place = measure(call, cycle, next > request_.most);
    if (world_->is_root()) session_->print(collective_line(apart, &in_place));
    // A short loop's time is nearly all overhead, which does not grow with the size.
    expected = base::now() - start;
    if (expected.count() > 0.05) expected *= static_cast<double>(next) / static_cast<double>(call.requested);
  }
  return true;
}

RateRow SweepJob::measure(const transport::Call& call, std::int64_t cycle, bool largest) {
  const std::vector<transport::Layout> layouts = backend_->prepare_seats(call);
  std::vector<world::Traffic> before;
  for (std::size_t port = 0; largest && port < ports_.size(); ++port)
    before.push_back(world::read_traffic(ports_[port]));
  const LoopTimes times = time_loop(*world_, *backend_, request_.loop);
  std::vector<CaseTrafficRow> traffic;
  for (std::size_t port = 0; port < before.size(); ++port) {
    const world::Traffic carried = world::read_traffic(ports_[port]).since(before[port]);
    traffic.push_back({.id = cases_,
                       .host = world_->host(),
                       .nic = name_of(ports_[port]),
                       .sent_bytes = carried.sent,
                       .received_bytes = carried.received});
  }

  std::vector<CaseTimeRow> rows = check(call, layouts);
  for (CaseTimeRow& own : rows) {
    own.seconds = times.mean.count();
    own.median_seconds = base::low_median(times.samples);
    own.p99_seconds = base::percentile(times.samples, 0.99);
  }
  std::vector<CaseSampleRow> samples;
  samples_kept_ += times.samples.size() * static_cast<std::size_t>(world_->size());
  for (std::size_t sample = 0; samples_kept_ <= kMostSamples && sample < times.samples.size(); ++sample)
    samples.push_back({.id = cases_, .rank = rows.front().rank, .seconds = times.samples[sample]});
  const CaseRow loop{.id = cases_++,
                     .cycle = cycle,
                     .requested_bytes = static_cast<std::int64_t>(call.requested),
                     .type = name_of(call.element),
                     .element_bytes = static_cast<std::int64_t>(transport::width_of(call.element)),
                     .reduction = has_reduction_name(call.collective) ? name_of(call.reduce) : "none",
                     .root = base::has_root(call.collective) ? call.root : -1,
                     .in_place = call.in_place ? 1 : 0,
                     .operations = static_cast<std::int64_t>(times.operations)};
  const record::Table all = world_->gather(record::to_table(rows));
  std::map<std::string, record::Table> tables{{"samples", world_->gather(record::to_table(samples))},
                                              {"traffic", world_->gather(record::to_table(traffic))},
                                              {"cases", record::to_table(std::vector{loop})},
                                              {"times", all}};
  if (!world_->is_root()) return {};
  RateRow row = collective_rate(layout_.value(), {loop, record::from_table<CaseTimeRow>(all)});
  const bool first_wrong = row.wrong > 0 && wrong_ == 0;
  wrong_ += std::max<std::int64_t>(row.wrong, 0);
  const std::int64_t kept =
      std::clamp(kMostTimes / world_->size() / request_.gpus / 2 * 2, kFewestLoops, kMostLoops);
  if (loop.id == kept)
    session_->announce(
        fmt::format("only the first {} loops are stored and summed up; wrong data still fails the job", kept));
  if (loop.id < kept || first_wrong) session_->append(name::kSweep, tables);
  return row;
}

std::vector<CaseTimeRow> SweepJob::check(const transport::Call& call,
                                         const std::vector<transport::Layout>& layouts) {
  std::vector<CaseTimeRow> rows;
  rows.reserve(seats_.size());
  for (const transport::Seat& seat : seats_) rows.push_back({.id = cases_, .rank = rank_of(seat)});
  std::int64_t wrong = 0;
  for (int turn = 0; layouts.front().checkable && turn < request_.checks; ++turn) {
    std::vector<DataCheck> checks;
    for (std::size_t at = 0; at < seats_.size(); ++at) {
      seats_[at].device->make_current();
      checks
          .emplace_back(call, seats_[at].group, static_cast<std::uint64_t>(cases_ * request_.checks + turn),
                        [&] { world_->keep_alive(); })
          .write(seats_[at].buffers, layouts[at]);
    }
    run_untimed(*world_, *backend_, 1, request_.loop.graph_launches > 0);
    for (std::size_t at = 0; at < seats_.size(); ++at) {
      seats_[at].device->make_current();
      const Mismatch mismatch = checks[at].compare(seats_[at].buffers, layouts[at]);
      wrong += rows[at].wrong = mismatch.elements;
      rows[at].first_wrong = mismatch.first;
      rows[at].source =
          mismatch.source < 0 ? -1 : seats_[at].group.ranks.at(static_cast<std::size_t>(mismatch.source));
    }
    if (world_->max(static_cast<double>(wrong)) > 0) break;
  }
  return rows;
}

void SweepJob::store_transport() {
  if (!tap_) return;
  std::vector<transport::TransportRow> rows;
  rows.reserve(seats_.size());
  for (const transport::Seat& seat : seats_)
    rows.push_back(tap_->transport(
        rank_of(seat), seats_.size() > 1 ? std::optional(seat.device->describe().ordinal) : std::nullopt));
  session_->store(transport::kTransportProbe, {"nccl", {}, {{"ranks", record::to_table(rows)}}});
}

}  // namespace stallmap::sweep
