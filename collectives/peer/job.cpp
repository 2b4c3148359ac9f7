#include "collectives/peer/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/statistics.hpp"
#include "collectives/peer/paths.hpp"
#include "collectives/peer/roster.hpp"
#include "collectives/peer/round.hpp"

namespace stallmap::peer {
namespace {

namespace name = peer_probe;

/// Several times any GPU's L2 cache, and a copy of over half a millisecond on NVLink 4.
constexpr base::Bytes kUsualCapacity = 256 * base::kMiB;
constexpr base::Bytes kFirstTimingSize = base::kMiB;
/// With its barriers, and the filling and checking of its inboxes.
constexpr base::Seconds kRoundWithOverhead = std::chrono::milliseconds(40);
constexpr std::size_t kPairsTried = 8;
/// A source and an inbox, each twice: pinned and pageable on the host, plain and for the fabric on the GPU.
constexpr double kBuffers = 4;

/// Competing copies need longer rounds, against which the ranks' different starting times are small.
double weight_of(const std::string& test) {
  if (test == name::kAtOnce) return 4;
  return test == name::kFan ? 1.5 : 1;
}

bool copies_to_host(const std::string& test) {
  return test == name::kHost || test == name::kAtOnce || test == name::kSizes;
}

std::string why_no_rounds(const std::string& test, const GpuSet& gpu_set,
                          const std::vector<PeerPathRow>& paths) {
  std::map<std::string, std::size_t> on_node;
  std::size_t most = 0;
  for (const PeerGpuRow& gpu : gpu_set.gpus) most = std::max(most, ++on_node[gpu.host]);
  const bool fabric = test == name::kFabric;
  if (fabric && on_node.size() == 1) return "the job has one node";
  if (!fabric && most == 1) return "the job has one GPU on each node";
  if (test == name::kFan && most == 2) return "it needs three GPUs on a node";
  for (const PeerPathRow& path : paths) {
    if (!path.obstacle.empty() && fabric == (path.link == peer_word::kMultiNode)) return path.detail;
  }
  return "NVML shows no NVLink domain that spans the job's nodes";
}

}  // namespace

PeerJob::PeerJob(session::Session& session, PeerRequest request)
    : session_(&session), world_(&session.world()), request_(std::move(request)) {
  // After a failure the buffers must stay: other ranks may have them mapped, and freeing waits for a hung GPU.
  world_->abandon(gpu_set_);
}

void PeerJob::run() {
  if (const std::string problem = begin(); !problem.empty()) throw base::UsageError(problem);
  std::vector<PeerPathRow> paths;
  session_->prepare("mapping the GPUs' memory", [&] {
    paths = open_paths(*world_, gpu_set_, {wants_host(), wants(name::kFabric)});
  });
  session_->store(name::kPaths,
                  {"cuda",
                   {},
                   {{"gpus", record::to_table(world_->is_root() ? gpu_set_->gpus : decltype(gpu_set_->gpus){})},
                    {"paths", record::to_table(paths)}}});

  Plans plans = plan(Depth::full);
  const auto total_weight = [&] {
    double weight = 0;
    for (const auto& [test, rounds] : plans) weight += weight_of(test) * static_cast<double>(rounds.size());
    return weight;
  };
  if (request_.purpose != PeerRequest::Purpose::describe &&
      total_weight() * kRoundWithOverhead > request_.time - agreed_elapsed())
    plans = plan(Depth::brief);

  Pace pace(0.95 * request_.time - std::chrono::milliseconds(300), total_weight());
  if (const base::Seconds elapsed = agreed_elapsed();
      !pace.has_room(elapsed) && request_.purpose == PeerRequest::Purpose::describe) {
    throw base::UsageError(fmt::format("--time {} is too short: opening the GPUs alone took {}",
                                       base::format_duration(request_.time), base::format_duration(elapsed)));
  }
  for (auto& planned : plans) {
    const std::string& test = planned.first;
    const bool in_time = pace.has_room(agreed_elapsed());
    session_->record().probe(test).reason = in_time ? "" : "--time ran out";
    if (in_time)
      session_->measure(test, "timing copies: " + test,
                        [&] { return measure(test, std::move(planned.second), pace); });
  }
  session_->prepare("freeing the buffers", [&] { close_paths(*world_, gpu_set_); });
}

PeerJob::Plans PeerJob::plan(Depth depth) {
  Plans plans;
  for (const char* test : name::kTests) {
    if (!wants(test) || session_->record().probe(test).status == record::probe_status::kSkipped) continue;
    std::vector<Round> rounds = plan_rounds(test, *gpu_set_, depth);
    // All ranks take every round, with or without a part in it.
    rounds.resize(static_cast<std::size_t>(world_->max(static_cast<double>(rounds.size()))));
    if (!rounds.empty()) {
      session_->record().probe(test).reason = "the job ended first";
      plans.emplace_back(test, std::move(rounds));
    } else if (depth == Depth::brief) {
      session_->skip(test, "it judges no link, and the others needed the time");
    } else {
      skip(test);
    }
  }
  return plans;
}

std::vector<record::Finding> PeerJob::dry_run() {
  return session::refusal("too_large", begin());
}

std::string PeerJob::begin() {
  session_->set_total_time(request_.time);
  std::string problem;
  session_->prepare("opening the GPUs", [&] {
    placement_ = world::find_placement(*world_, session_->record());
    const device::CudaStatus status = device::cuda_status();
    const bool signs_off = request_.purpose == PeerRequest::Purpose::sign_off;
    if (status.state != device::CudaStatus::State::ready && !signs_off)
      throw base::UsageError("peer needs a GPU, but " + status.problem);
    device_ = session::open_device(
        *session_,
        session::choose_device(*world_, session::DeviceWish::cuda,
                               signs_off ? session::WithoutGpu::stand_by : session::WithoutGpu::refuse),
        placement_);
    enrol_gpus(*world_, session_->record().ranks, placement_.rank.gpu_uuid, request_.only_own_gpus, gpu_set_);
    problem = settle_capacity();
  });
  return problem;
}

std::string PeerJob::settle_capacity() {
  const double on_gpu =
      world_->min(session::off_main_thread(*world_, "the GPU", [gpu_set = gpu_set_](const auto& /*stop*/) {
        base::Bytes least = SIZE_MAX;
        for (const auto& entry : gpu_set->own) least = std::min(least, entry.second.copier->facts().free_bytes);
        return static_cast<double>(least);
      }));
  const auto on_node =
      static_cast<double>(std::ranges::count(gpu_set_->gpus, world_->host(), &PeerGpuRow::host));
  const double on_host = world_->min(static_cast<double>(placement_.node.memory_bytes) / on_node);
  const double room = wants_host() ? std::min(on_gpu, on_host) : on_gpu;
  // Unasked, the buffers take at most a quarter of what there is.
  const auto modest = std::bit_floor(static_cast<base::Bytes>(room / kBuffers / 4));
  gpu_set_->capacity = request_.size.value_or(std::clamp(modest, kLeastCopySize, kUsualCapacity));

  const double each = kBuffers * static_cast<double>(gpu_set_->capacity);
  record::Attributes& settings = session_->record().settings;
  settings["gpus"] = std::ssize(gpu_set_->gpus);
  settings["largest_copy_bytes"] = static_cast<std::int64_t>(gpu_set_->capacity);
  settings["gpu_memory_bytes"] = each;
  settings["memory_bytes_per_rank"] =
      wants_host() ? each * world_->max(static_cast<double>(gpu_set_->own.size())) : 0;
  settings["scratch_bytes_per_node"] = std::int64_t{0};
  if (each < 0.9 * room) return "";
  return fmt::format(
      "copies of {} need {} of {} memory for each GPU, and there is {}; use smaller copies (stallmap peer "
      "--size)",
      base::format_size(gpu_set_->capacity), base::format_size(each), room < on_gpu ? "host" : "GPU",
      base::format_size(room));
}

bool PeerJob::wants(const std::string& test) const {
  return request_.tests.empty() || request_.tests.contains(test);
}

bool PeerJob::wants_host() const {
  return request_.tests.empty() || std::any_of(request_.tests.begin(), request_.tests.end(), copies_to_host);
}

base::Seconds PeerJob::agreed_elapsed() {
  return session_->agreed_elapsed();
}

void PeerJob::skip(const std::string& test) {
  session_->skip(test, world_->on_root([&] {
    const record::Table& paths = session_->record().probe(name::kPaths).table("paths");
    std::string reason = why_no_rounds(test, *gpu_set_, record::from_table<PeerPathRow>(paths));
    if (!request_.tests.empty()) throw base::UsageError(fmt::format("--tests {} cannot run: {}", test, reason));
    return reason;
  }));
}

double PeerJob::try_round(Round round, base::Bytes size) {
  std::erase_if(round, [](const Flow& flow) { return flow.test.measure == peer_word::kLatency; });
  for (Flow& flow : round) flow.bytes = 0;
  double rate = 0;
  for (const CopyRow& row : run_round(*world_, gpu_set_, round, size, {}))
    rate = std::max(rate, static_cast<double>(size) / std::max(row.least_seconds, 1e-9));
  // The fastest node sets it, so that one sick link does not change what the others are measured with.
  return world_->max(rate);
}

base::Bytes PeerJob::settle_size(const std::string& test, const std::vector<Round>& rounds,
                                 base::Seconds duration) {
  if (request_.size) return *request_.size;
  const double first = try_round(rounds.front(), std::min(kFirstTimingSize, gpu_set_->capacity));
  const base::Bytes size = copy_size_for(first, duration, gpu_set_->capacity);
  if (test != name::kPairs) return size;
  // The first pair may have a bridge, and be ten times as fast as most.
  std::vector rates{first};
  for (std::size_t i = 1; i < std::min(rounds.size(), kPairsTried); ++i) {
    if (const double rate = try_round(rounds[i], std::max(size / 8, kLeastCopySize)); rate > 0)
      rates.push_back(rate);
  }
  return copy_size_for(base::low_median(rates), duration, gpu_set_->capacity);
}

session::Result PeerJob::measure(const std::string& test, std::vector<Round> rounds, Pace& pace) {
  const double weight = weight_of(test);
  const base::Bytes size = settle_size(test, rounds, pace.duration(agreed_elapsed(), 1));
  // A sweep is in order of size, and stops at the size for which there is time.
  const auto needed = std::find_if(rounds.rbegin(), rounds.rend(), [&](const Round& round) {
    return !round.empty() && round.front().bytes <= size;
  });
  const auto count = static_cast<std::size_t>(world_->max(static_cast<double>(rounds.rend() - needed)));
  pace.drop(weight * static_cast<double>(rounds.size() - count));

  std::vector<CopyRow> rows;
  std::size_t done = 0;
  for (base::Seconds start = agreed_elapsed(); done < count && pace.has_room(start); ++done) {
    std::erase_if(rounds[done], [&](const Flow& flow) { return flow.bytes > size; });
    const base::Seconds duration = pace.duration(start, weight);
    for (CopyRow& row : run_round(*world_, gpu_set_, rounds[done], size, duration))
      rows.push_back(std::move(row));
    const base::Seconds end = agreed_elapsed();
    pace.note_round(weight, duration, end - start);
    start = end;
  }
  return {"cuda",
          {{"copy_bytes", static_cast<std::int64_t>(size)},
           {"rounds", static_cast<std::int64_t>(done)},
           {"rounds_planned", static_cast<std::int64_t>(count)},
           // Cut short, the probe may not have reached every GPU, and an idle link may slow down.
           {"pcie_loaded", std::int64_t{copies_to_host(test) && done == count ? 1 : 0}}},
          {{"copies", record::to_table(rows)}}};
}

}  // namespace stallmap::peer
