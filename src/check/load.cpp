#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "check/children.hpp"
#include "check/probes.hpp"
#include "check/rows.hpp"
#include "collectives/peer/peer.hpp"
#include "gpu/gpu.hpp"
#include "record/driver_rows.hpp"

namespace stallmap::check {
namespace {

using record::DriverGpuRow;
using Gpus = std::vector<DriverGpuRow>;

/// As CUDA reads it, where its order is the PCI bus's.
bool is_allowed(const DriverGpuRow& gpu) {
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");  // NOLINT(concurrency-mt-unsafe): empty is not unset
  return list == nullptr || std::ranges::any_of(base::split(list, ','), [&](const std::string& word) {
           const std::string_view entry = base::trim(word);
           return entry.starts_with("GPU-") ? gpu.uuid.starts_with(entry)
                                            : entry == std::to_string(record::whole(gpu.index));
         });
}

std::string why_left_alone(const DriverGpuRow& gpu, const Gpus& all) {
  if (gpu.state != record::gpu_state::kAnswered)
    return gpu.state == record::gpu_state::kHidden ? "it is hidden" : "it does not answer";
  if (std::ranges::count(all, record::gpu_state::kSilent, &DriverGpuRow::state) > 0) return "another GPU hangs";
  if (gpu.processes > 0) return "another process uses it";
  if (!is_allowed(gpu)) return "CUDA_VISIBLE_DEVICES leaves it out";
  return gpu.mig == 1 ? "MIG is on" : "";
}

/// In a child: one of the other commands' jobs, as a lone rank that sees only those GPUs.
template <class Job, class JobRequest>
record::RunRecord run_alone(const Gpus& gpus, base::Seconds timeout, const JobRequest& request) {
  std::vector<std::string> uuids;
  for (const DriverGpuRow& gpu : gpus) uuids.push_back(gpu.uuid);
  ::setenv("CUDA_VISIBLE_DEVICES", base::join(uuids, ",").c_str(), 1);
  world::World world(timeout, world::World::Alone{});
  session::Session session(world, base::now());
  // It is never freed, since that would wait for a GPU that hangs.
  auto* const job = new Job(session, request);  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
  try {
    world.agree("starting CUDA", [&] {
      const device::CudaStatus status = device::cuda_status();
      if (status.node_at_fault || status.state == device::CudaStatus::State::none_visible)
        throw base::GpuFault({"cuda_failed"}, status.node_at_fault
                                                  ? status.problem
                                                  : "CUDA does not show it, although the driver does");
      if (status.state != device::CudaStatus::State::ready) throw base::UsageError(status.problem);
      job->run();
    });
    session.end(std::nullopt);
  } catch (const world::JobError& failure) {
    session.note_blame(failure);
    session.end(failure);
    session.record().settings["refused"] = std::int64_t{failure.status() == base::ExitStatus::usage ? 1 : 0};
  }
  return session.record();
}

/// Joins the children's records, in which each was rank 0, into one that has a rank for each GPU.
class Joiner {
 public:
  explicit Joiner(record::RunRecord& record) : record_(&record) {}

  /// `addresses` are the suspects, if it is not the rank's own GPU.
  LoadRow add(const Outcome& outcome, std::int64_t rank, const std::string& addresses = "") {
    if (!outcome.record)
      return fail({.rank = rank,
                   .kind = outcome.hung ? "gpu_hung" : "gpu_error",
                   .pci_addresses = addresses,
                   .text = outcome.hung ? "a call into CUDA never returned" : "its test crashed"});
    const record::RunRecord& own = *outcome.record;
    record_->environment.insert(own.environment.begin(), own.environment.end());
    for (const record::ProbeRecord& probe : own.probes) {
      if (probe.name != record::kGpuFaultsProbe) add_probe(probe, rank);
    }
    if (own.status == record::run_status::kComplete) return {.outcome = outcome::kTested};
    if (record::number_of(own.settings, "refused") == 1)
      return {.outcome = outcome::kImpossible, .reason = own.error};
    const auto blamed = record::stored_rows<record::GpuFaultRow>(own, record::kGpuFaultsProbe, "gpus");
    record::GpuFaultRow fault =
        blamed.empty() ? record::GpuFaultRow{.kind = "gpu_error", .text = own.error} : blamed.front();
    fault.rank = rank;
    if (fault.pci_addresses.empty()) fault.pci_addresses = addresses;
    return fail(fault);
  }

 private:
  LoadRow fail(const record::GpuFaultRow& fault) {
    faults_.push_back(fault);
    record::ProbeRecord& probe = record_->probe(record::kGpuFaultsProbe);
    probe.status = record::probe_status::kFailed;
    probe.tables["gpus"] = record::to_table(faults_);
    return {.outcome = outcome::kFailed, .reason = fault.text};
  }

  void add_probe(record::ProbeRecord probe, std::int64_t rank) {
    for (auto& entry : probe.tables) {
      for (record::Column& column : entry.second.columns) {
        if (column.name == "rank") column.values = std::vector<std::int64_t>(column.size(), rank);
      }
    }
    record::ProbeRecord& joined = record_->probe(probe.name);
    if (joined.status != record::probe_status::kPassed) {
      joined = std::move(probe);
    } else if (probe.status == record::probe_status::kPassed) {
      for (const auto& [name, table] : probe.tables) joined.tables.at(name).append(table);
    }
  }

  record::RunRecord* record_;
  std::vector<record::GpuFaultRow> faults_;
};

void give_ranks(const Gpus& gpus, record::RunRecord& record) {
  std::vector<record::RankRow> ranks;
  for (const DriverGpuRow& gpu : gpus)
    ranks.push_back({.rank = std::ssize(ranks),
                     .host = gpu.host,
                     .local_rank = std::ssize(ranks),
                     .gpu_name = gpu.name,
                     .gpu_uuid = gpu.uuid,
                     .gpu_pci_address = gpu.pci_address});
  record.ranks = record::to_table(ranks);
  auto nodes = record::from_table<record::NodeRow>(record.nodes);
  nodes.at(0).ranks = std::ssize(ranks);
  record.nodes = record::to_table(nodes);
}

void copy_between(const Gpus& sound, const Gpus& ranked, const Request& request, base::Seconds time,
                  Joiner& joiner, record::RunRecord& record) {
  const auto rank_of = [&](const std::string& uuid) {
    return std::ranges::find(ranked, uuid, &DriverGpuRow::uuid) - ranked.begin();
  };
  std::vector<std::string> addresses;
  for (const DriverGpuRow& gpu : sound) addresses.push_back(gpu.pci_address);
  const Outcome copied =
      run_in_children({[&] {
                        return run_alone<peer::PeerJob>(
                            sound, request.timeout,
                            peer::PeerRequest{.time = time, .purpose = peer::PeerRequest::Purpose::check});
                      }},
                      time + 1.2 * request.timeout, "timing copies between the GPUs and the host", time)
          .front();
  const LoadRow outcome = joiner.add(copied, rank_of(sound.front().uuid), base::join(addresses, ","));
  record::ProbeRecord& paths = record.probe(peer::peer_probe::kPaths);
  if (paths.status != record::probe_status::kPassed) {
    paths.reason = outcome.reason;
    return;
  }
  auto gpus = record::from_table<peer::PeerGpuRow>(paths.table("gpus"));
  for (peer::PeerGpuRow& gpu : gpus) {
    gpu.rank = rank_of(gpu.uuid);
    gpu.host = request.host;
  }
  paths.tables["gpus"] = record::to_table(gpus);
}

}  // namespace

void load_gpus(const Request& request, base::TimePoint end, record::RunRecord& record) {
  const auto all = record::stored_rows<DriverGpuRow>(record, record::kHealthProbe, "gpus");
  std::vector<LoadRow> rows;
  Gpus free;
  for (const DriverGpuRow& gpu : all) {
    const std::string reason = why_left_alone(gpu, all);
    reason.empty()
        ? free.push_back(gpu)
        : rows.push_back({.pci_address = gpu.pci_address, .outcome = outcome::kLeftAlone, .reason = reason});
  }
  give_ranks(free, record);
  const base::Seconds copy_time = std::min<base::Seconds>(0.4 * (end - base::now()), std::chrono::seconds(20));
  const gpu::Request alone{
      .device = session::DeviceWish::cuda,
      .time = std::max<base::Seconds>(end - base::now() - copy_time, std::chrono::seconds(5)),
      .purpose = request.level == 3 ? gpu::Request::Purpose::long_check : gpu::Request::Purpose::check};
  std::vector<Task> tasks;
  for (const DriverGpuRow& gpu : free)
    tasks.emplace_back([&, gpu] { return run_alone<gpu::GpuJob>({gpu}, request.timeout, alone); });
  const std::vector<Outcome> outcomes =
      run_in_children(tasks, alone.time.value_or(request.time) + 1.2 * request.timeout, "testing the GPUs",
                      alone.time.value_or(request.time));
  Joiner joiner(record);
  Gpus sound;
  for (std::size_t rank = 0; rank < free.size(); ++rank) {
    rows.push_back(joiner.add(outcomes[rank], static_cast<std::int64_t>(rank)));
    rows.back().pci_address = free[rank].pci_address;
    if (rows.back().outcome == outcome::kTested) sound.push_back(free[rank]);
  }
  record::ProbeRecord& probe = record.probe(kLoadProbe);
  probe.status = record::probe_status::kPassed;
  probe.tables["gpus"] = record::to_table(rows);
  if (!sound.empty())
    copy_between(sound, free, request, std::max<base::Seconds>(end - base::now(), 0.7 * copy_time), joiner,
                 record);
}

}  // namespace stallmap::check
