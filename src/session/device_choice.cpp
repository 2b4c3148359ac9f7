#include "session/device_choice.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/files.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "device/copier.hpp"
#include "record/packing.hpp"

namespace stallmap::session {
namespace {

/// NCCL refuses such ranks, unless NCCL_HOSTID makes it take them for separate nodes.
void refuse_shared_gpus(const std::vector<record::RankRow>& ranks) {
  if (base::environment_variable("NCCL_HOSTID")) return;
  std::map<std::pair<std::string, std::string>, std::vector<int>> users;
  for (const record::RankRow& rank : ranks)
    users[{rank.host, rank.gpu_uuid}].push_back(static_cast<int>(rank.rank));
  for (const auto& [gpu, sharing] : users) {
    if (sharing.size() == 1 || gpu.second.empty()) continue;
    throw base::UsageError(
        fmt::format("{} on {} would share one GPU; start one rank for each GPU (srun --ntasks-per-node=N "
                    "--gpus-per-node=N); stallmap run --device emulated needs no GPU",
                    base::rank_list(sharing), gpu.first));
  }
}

struct Share {
  int ordinal = 0;
  /// Whether an earlier rank has its GPU, on a node that has too few while another has enough.
  bool spare = false;
};

/// Collective. `visible` is empty on a rank that has no GPU.
Share own_share(world::World& world, const std::vector<device::VisibleGpu>& visible) {
  std::string own = record::pack_text(world.host());
  for (const device::VisibleGpu& gpu : visible)
    own += record::pack_text(world.host() + " " + gpu.description.uuid);
  std::vector<std::string> hosts;
  std::vector<std::vector<std::string>> seen;
  for (const std::string& packed : world.gather(own)) {
    record::Unpacker fields(packed);
    hosts.emplace_back(fields.take_text());
    for (seen.emplace_back(); !fields.empty();) seen.back().emplace_back(fields.take_text());
  }
  std::vector<Share> shares;
  std::set<std::string> taken;
  std::set<std::string> crowded;
  for (const int ordinal : assign_gpus(seen)) {
    const std::size_t rank = shares.size();
    const bool spare =
        !seen[rank].empty() && !taken.insert(seen[rank][static_cast<std::size_t>(ordinal)]).second;
    if (spare) crowded.insert(hosts[rank]);
    shares.push_back({ordinal, spare});
  }
  const bool everywhere = crowded.size() == std::set(hosts.begin(), hosts.end()).size();
  std::string all;
  for (const Share& share : shares) all += record::pack(Share{share.ordinal, share.spare && !everywhere});
  all = world.broadcast(all);
  return record::Unpacker(std::string_view(all).substr(sizeof(Share) * static_cast<std::size_t>(world.rank())))
      .take<Share>();
}

}  // namespace

DeviceChoice choose_device(world::World& world, DeviceWish wish, WithoutGpu without) {
  using State = device::CudaStatus::State;
  if (wish == DeviceWish::emulated) return {};
  const device::CudaStatus status = device::cuda_status();
  const bool any_gpu = world.max(status.state == State::ready ? 1 : 0) > 0;
  const bool any_hidden = world.max(status.state == State::none_visible ? 1 : 0) > 0;
  if (any_gpu && without == WithoutGpu::stand_by) {
    const Share share = own_share(
        world, status.state == State::ready ? device::visible_gpus() : std::vector<device::VisibleGpu>{});
    if (!share.spare || base::environment_variable("NCCL_HOSTID")) return {.cuda = true, .lack = status};
    return {.cuda = true,
            .lack = {.state = State::none_visible, .problem = "the node has fewer GPUs than ranks"}};
  }
  if (status.state == State::ready) return {true};
  if (wish == DeviceWish::cuda)
    throw base::UsageError("--device cuda: " + status.problem + ", or use --device emulated");
  if (status.state == State::broken)
    throw base::UsageError(status.problem + "; --device emulated measures without GPUs");
  if (any_gpu) throw base::UsageError("other ranks have GPUs, but here " + status.problem);
  return {.caveat = any_hidden
                        ? "an NVIDIA driver is loaded but shows no GPU; ask Slurm for some (--gpus-per-node)"
                        : ""};
}

std::unique_ptr<device::Device> open_device(Session& session, const DeviceChoice& choice,
                                            world::Placement& placement) {
  if (!choice.cuda) return device::open_emulated();
  const auto visible = choice.stands_by() ? std::vector<device::VisibleGpu>{} : device::visible_gpus();
  const auto place = static_cast<std::size_t>(own_share(session.world(), visible).ordinal);
  // If none can be driven, opening the first says why.
  auto gpu = choice.stands_by() ? device::open_emulated()
                                : device::open_cuda(visible.empty() ? 0 : visible.at(place).ordinal);
  const device::Description description = gpu->describe();
  world::World& world = session.world();
  session.record().settings["device"] =
      world.max(description.kind == "simulated" ? 1 : 0) > 0 ? "simulated" : "cuda";
  session.record().environment.insert(description.libraries.begin(), description.libraries.end());
  session.watch(Telemetry(
      [description] { return description.uuid.empty() ? nullptr : device::open_monitor(description); }));
  placement.rank.gpu_name = choice.stands_by() ? "" : description.name;
  placement.rank.gpu_uuid = description.uuid;
  placement.rank.gpu_pci_address = description.pci_address;
  session.record().ranks = world.gather(record::to_table(std::vector{placement.rank}));
  world.on_root([&] {
    refuse_shared_gpus(record::from_table<record::RankRow>(session.record().ranks));
    return std::string();
  });
  return gpu;
}

std::vector<std::unique_ptr<device::Device>> open_gpus(Session& session, int count,
                                                       const world::Placement& placement) {
  world::World& world = session.world();
  const auto visible = device::visible_gpus();
  // A launcher shows a rank all of its node's GPUs, or only its own.
  const std::int64_t first = std::ssize(visible) == count ? 0 : placement.rank.local_rank * count;
  if (first + count > std::ssize(visible))
    throw base::UsageError(fmt::format(
        "{} on the node would drive {} each, and only {} can be seen; start fewer ranks, or lower -g",
        base::counted(static_cast<std::size_t>(placement.node.ranks), "rank"),
        base::counted(static_cast<std::size_t>(count), "GPU"), visible.size()));
  std::vector<std::unique_ptr<device::Device>> gpus;
  std::vector<record::RankRow> rows;
  for (int own = 0; own < count; ++own) {
    const device::Description gpu =
        gpus.emplace_back(device::open_cuda(visible.at(static_cast<std::size_t>(first + own)).ordinal))
            ->describe();
    record::RankRow& row = rows.emplace_back(placement.rank);
    row.rank = row.rank * count + own;
    row.local_rank = row.local_rank * count + own;
    std::tie(row.gpu_name, row.gpu_uuid, row.gpu_pci_address) = std::tie(gpu.name, gpu.uuid, gpu.pci_address);
  }
  const device::Description description = gpus.front()->describe();
  record::RunRecord& record = session.record();
  record.settings["device"] = world.max(description.kind == "simulated" ? 1 : 0) > 0 ? "simulated" : "cuda";
  record.environment.insert(description.libraries.begin(), description.libraries.end());
  record.ranks = world.gather(record::to_table(rows));
  world.on_root([&] {
    auto nodes = record::from_table<record::NodeRow>(record.nodes);
    for (record::NodeRow& node : nodes) node.ranks *= count;
    record.nodes = record::to_table(nodes);
    refuse_shared_gpus(record::from_table<record::RankRow>(record.ranks));
    return std::string();
  });
  return gpus;
}

void check_gemms(world::World& world, device::Trainer& trainer) {
  const device::Event& checked = trainer.start_check();
  world.wait_for_gpu([&] { return checked.poll(); });
  if (const std::uint64_t wrong = trainer.wrong_values(); wrong > 0)
    throw base::GpuFault(
        {"wrong_data"},
        fmt::format("the GPU gave wrong data: {} in the step's matrix products; have it checked",
                    base::counted(wrong, "value was wrong", "values were wrong")));
}

}  // namespace stallmap::session
