#include "session/device_choice.hpp"

#include <fmt/format.h>

#include <map>

#include "base/files.hpp"
#include "base/host_list.hpp"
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
    if (sharing.size() == 1) continue;
    throw base::UsageError(
        fmt::format("{} on {} would share one GPU; start one rank for each GPU (srun --ntasks-per-node=N "
                    "--gpus-per-node=N), or "
                    "use --device emulated",
                    base::rank_list(sharing), gpu.first));
  }
}

/// Collective.
int own_ordinal(world::World& world, const std::vector<std::string>& uuids) {
  std::vector<std::vector<std::string>> visible;
  std::string own;
  for (const std::string& uuid : uuids) own += record::pack_text(world.host() + " " + uuid);
  for (const std::string& packed : world.gather(own)) {
    visible.emplace_back();
    for (record::Unpacker fields(packed); !fields.empty();) visible.back().emplace_back(fields.take_text());
  }
  std::string ordinals;
  for (const int ordinal : assign_gpus(visible)) ordinals += record::pack(ordinal);
  ordinals = world.broadcast(ordinals);
  return record::Unpacker(
             std::string_view(ordinals).substr(sizeof(int) * static_cast<std::size_t>(world.rank())))
      .take<int>();
}

}  // namespace

DeviceChoice choose_device(world::World& world, DeviceWish wish) {
  using State = device::CudaStatus::State;
  if (wish == DeviceWish::emulated) return {};
  const device::CudaStatus status = device::cuda_status();
  const bool any_gpu = world.max(status.state == State::ready ? 1 : 0) > 0;
  const bool any_hidden = world.max(status.state == State::none_visible ? 1 : 0) > 0;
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
  std::vector<int> ordinals;
  std::vector<std::string> uuids;
  for (const device::VisibleGpu& visible : device::visible_gpus()) {
    ordinals.push_back(visible.ordinal);
    uuids.push_back(visible.description.uuid);
  }
  const auto place = static_cast<std::size_t>(own_ordinal(session.world(), uuids));
  // If none can be driven, opening the first says why.
  auto gpu = device::open_cuda(ordinals.empty() ? 0 : ordinals.at(place));
  const device::Description description = gpu->describe();
  session.record().settings["device"] = description.kind;
  session.record().environment.insert(description.libraries.begin(), description.libraries.end());
  session.watch(Telemetry([description] { return device::open_monitor(description); }));
  placement.rank.gpu_name = description.name;
  placement.rank.gpu_uuid = description.uuid;
  placement.rank.gpu_pci_address = description.pci_address;
  world::World& world = session.world();
  session.record().ranks = world.gather(record::to_table(std::vector{placement.rank}));
  world.on_root([&] {
    refuse_shared_gpus(record::from_table<record::RankRow>(session.record().ranks));
    return std::string();
  });
  return gpu;
}

}  // namespace stallmap::session
