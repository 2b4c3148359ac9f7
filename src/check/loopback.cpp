#include <algorithm>

#include "base/text.hpp"
#include "check/children.hpp"
#include "check/probes.hpp"
#include "check/rows.hpp"
#include "collectives/links/links.hpp"
#include "collectives/transport/wire.hpp"
#include "health/rows.hpp"

namespace stallmap::check {
namespace {

/// In a child. Each port takes the memory of the nearest of `gpus`, or else the host's.
record::RunRecord loop_back(std::vector<LoopbackRow> rows, const std::vector<record::RankRow>& gpus,
                            base::Seconds each) {
  std::vector<std::string> uuids;
  uuids.reserve(gpus.size());
  for (const record::RankRow& gpu : gpus) uuids.push_back(gpu.gpu_uuid);
  ::setenv("CUDA_VISIBLE_DEVICES", base::join(uuids, ",").c_str(), 1);
  for (LoopbackRow& row : rows) {
    const device::PciPlace place = device::pci_place(row.pci_address);
    const auto nearest = std::ranges::max_element(gpus, {}, [&](const record::RankRow& gpu) {
      return links::closeness(place, device::pci_place(gpu.gpu_pci_address));
    });
    const std::size_t colon = row.nic.rfind(':');
    try {
      const auto gpu =
          nearest != gpus.end() ? device::open_cuda(static_cast<int>(nearest - gpus.begin())) : nullptr;
      if (gpu) row.gpu_pci_address = nearest->gpu_pci_address;
      row.bytes_per_s = transport::time_loopback(
          {row.nic.substr(0, colon), std::stoi(row.nic.substr(colon + 1)), place.numa_node}, gpu.get(), each);
    } catch (const base::Error& error) {
      row.problem = error.what();
    }
  }
  record::RunRecord found;
  found.probe(kLoopbackProbe).tables["ports"] = record::to_table(rows);
  return found;
}

}  // namespace

void loop_ports_back(const Request& request, base::TimePoint end, record::RunRecord& record) {
  std::set<std::string> by_verbs;
  for (const auto& port : record::from_table<record::PortRow>(record.ports)) {
    if (is_rdma(port) && is_up(port) && port.fabric.empty()) by_verbs.insert(name_of(port));
  }
  std::vector<LoopbackRow> rows;
  for (const auto& port : record::stored_rows<health::PortHealthRow>(record, record::kHealthProbe, "ports")) {
    if (port.in_use == 1 && by_verbs.contains(port.nic))
      rows.push_back({.host = port.host, .nic = port.nic, .pci_address = port.pci_address});
  }
  if (rows.empty()) return;
  const auto loads = record::stored_rows<LoadRow>(record, kLoadProbe, "gpus");
  const auto gpus = record::from_table<record::RankRow>(record.ranks);
  record::ProbeRecord& probe = record.probe(kLoopbackProbe);
  if (std::ranges::any_of(loads, [](const LoadRow& load) { return load.outcome != outcome::kTested; })) {
    probe.status = record::probe_status::kSkipped;
    probe.reason = "not every GPU was free and sound";
    return;
  }
  const base::Seconds each = std::clamp<base::Seconds>((end - base::now()) / 2 / rows.size(),
                                                       std::chrono::milliseconds(100), std::chrono::seconds(1));
  const Outcome found =
      run_in_children({[&] { return loop_back(rows, gpus, each); }}, each * rows.size() + request.timeout,
                      "testing the network ports", each * rows.size())
          .front();
  for (LoopbackRow& row : rows)
    row.problem = found.hung ? "the test of the ports hung" : "the test of the ports crashed";
  probe.status = record::probe_status::kPassed;
  probe.backend = "verbs";
  probe.tables["ports"] = found.record ? found.record->probes.at(0).table("ports") : record::to_table(rows);
}

}  // namespace stallmap::check
