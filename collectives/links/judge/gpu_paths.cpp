#include "collectives/links/judge/gpu_paths.hpp"

#include <fmt/format.h>

#include "base/units.hpp"
#include "collectives/transport/rows.hpp"

namespace stallmap::links {
namespace {

double rate_of(const std::vector<RailRate>& rails, const std::string& nic, const std::string& memory) {
  const auto found = std::ranges::find_if(
      rails, [&](const RailRate& rail) { return rail.rdma && rail.nic == nic && rail.memory == memory; });
  return found != rails.end() ? found->bytes_per_s : NAN;
}

bool is_slow_from_gpu(const std::vector<RailRate>& rails, const RailRate& rail) {
  return rail.memory == link_word::kGpuDirect &&
         rail.bytes_per_s < link_threshold::kOfVerbs * rate_of(rails, rail.nic, link_word::kHost);
}

}  // namespace

std::string why_nccl_is_slow(const std::vector<RailRate>& rails, const record::Diagnosis& diagnosis) {
  const auto hosts = record::rows_of<transport::HostTransportRow>(diagnosis, "transport");
  const auto any = [&](const auto& test) { return std::ranges::any_of(hosts, test); };
  if (any([](const auto& host) { return host.between_nodes.find("Socket") != std::string::npos; }))
    return "NCCL used TCP sockets, and not RDMA.";
  if (any([](const auto& host) { return host.gpudirect_rdma == "off" || host.gpudirect_rdma == "partly"; }))
    return "NCCL staged its data through host memory, without GPUDirect RDMA.";
  if (std::ranges::any_of(rails, [&](const RailRate& rail) { return is_slow_from_gpu(rails, rail); }))
    return "Verbs is slow from GPU memory too, so the cause lies between the GPU and the NIC.";
  if (!any([](const auto& host) { return host.gpudirect_rdma == "on"; }))
    return "NCCL's log did not show its transport, so the cause is unknown.";
  return "NCCL used RDMA with GPUDirect, so look at its settings: by default it has one queue pair for a "
         "connection "
         "(NCCL_IB_QPS_PER_CONNECTION), and its proxy threads need free cores.";
}

void add_slow_gpu_paths(const std::vector<RailRate>& rails, record::Diagnosis& diagnosis) {
  for (const RailRate& rail : rails) {
    const double from_host = rate_of(rails, rail.nic, link_word::kHost);
    const double verbs = rail.memory == link_word::kGpu
                             ? std::fmax(from_host, rate_of(rails, rail.nic, link_word::kGpuDirect))
                             : from_host;
    if (!(rail.bytes_per_s < link_threshold::kOfVerbs * verbs)) continue;
    const bool nccl = rail.memory == link_word::kGpu;
    diagnosis.findings.push_back(
        {.kind = nccl ? "slow_in_nccl" : "slow_gpudirect",
         .severity = record::Severity::warn,
         .text = nccl ? fmt::format("{} carries {} in verbs, and {} in NCCL. {}", rail.nic,
                                    base::format_rate(verbs), base::format_rate(rail.bytes_per_s),
                                    why_nccl_is_slow(rails, diagnosis))
                      : fmt::format("{} carries {} from host memory, and {} from GPU memory. ACS, a "
                                    "translating IOMMU, or a GPU "
                                    "on another PCIe switch could explain it.",
                                    rail.nic, base::format_rate(verbs), base::format_rate(rail.bytes_per_s)),
         .device = rail.nic,
         .part = nccl ? record::Part::settings : record::Part::gpu_link,
         .scope = record::Scope::rail,
         .figures = {{"bytes_per_s", rail.bytes_per_s}, {"verbs_bytes_per_s", verbs}}});
  }
}

}  // namespace stallmap::links
