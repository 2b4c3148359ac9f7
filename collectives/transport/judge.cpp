#include "collectives/transport/judge.hpp"

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/transport/rows.hpp"
#include "record/inventory_rows.hpp"
#include "record/record.hpp"

namespace stallmap::transport {
namespace {

bool is_socket(const std::string& network) {
  return network.find("Socket") != std::string::npos;
}

struct HostUse : TransportRow {
  std::vector<int> staged{};  ///< the ranks on an RDMA network that have no connection with GPUDirect
};

std::map<std::string, HostUse> by_host(const record::RunRecord& record) {
  const auto ranks = record::from_table<record::RankRow>(record.ranks);
  std::map<std::string, HostUse> hosts;
  for (const auto& own : record::stored_rows<TransportRow>(record, kTransportProbe, "ranks")) {
    HostUse& all = hosts[ranks.at(static_cast<std::size_t>(own.rank)).host];
    using Row = TransportRow;
    for (auto count : {&Row::p2p, &Row::multi_node_nvlink, &Row::shm, &Row::net, &Row::gdr, &Row::gdr_possible})
      all.*count += own.*count;
    if (all.network.empty() || is_socket(own.network)) all.network = own.network;
    if (all.nvls.empty() || own.nvls == "on") all.nvls = own.nvls;
    if (own.net > 0 && own.gdr == 0 && !is_socket(own.network))
      all.staged.push_back(static_cast<int>(own.rank));
  }
  return hosts;
}

/// The log does not say whether a connection leaves the node.
HostTransportRow describe(const std::string& host, const HostUse& used, bool one_node) {
  std::vector<std::string> within;
  if (used.p2p > 0) within.emplace_back("p2p");
  if (used.shm > 0) within.emplace_back("shm");
  std::vector<std::string> between;
  if (used.multi_node_nvlink > 0) (one_node ? within : between).emplace_back("NVLink");
  if (used.net > 0) (one_node ? within : between).push_back(used.network);
  const char* gpudirect = used.net == 0 ? "" : used.gdr == 0 ? "off" : used.staged.empty() ? "on" : "partly";
  return {.host = host,
          .within_node = base::join(within, ","),
          .between_nodes = base::join(between, ","),
          .gpudirect_rdma = gpudirect,
          .nvls = used.nvls};
}

}  // namespace

void add_transports(const record::RunRecord& record, bool sockets_wanted, record::Diagnosis& diagnosis) {
  const auto hosts = by_host(record);
  if (hosts.empty()) return;
  std::set<std::string> with_rdma;
  for (const record::PortRow& port : record::from_table<record::PortRow>(record.ports)) {
    if (is_rdma(port) && is_up(port)) with_rdma.insert(port.host);
  }
  if (sockets_wanted) with_rdma.clear();
  std::vector<HostTransportRow> rows;
  std::vector<std::string> on_sockets;
  std::vector<std::string> staged;
  std::vector<int> staged_ranks;
  std::vector<std::string> through_host;
  bool gdr_possible = false;
  for (const auto& [host, used] : hosts) {
    rows.push_back(describe(host, used, hosts.size() == 1));
    if (is_socket(used.network) && with_rdma.contains(host)) on_sockets.push_back(host);
    if (!used.staged.empty()) {
      staged.push_back(host);
      staged_ranks.insert(staged_ranks.end(), used.staged.begin(), used.staged.end());
      gdr_possible = gdr_possible || used.gdr_possible > 0 || used.gdr > 0;
    }
    if (used.shm > 0) through_host.push_back(host);
  }
  diagnosis.tables["transport"] = record::to_table(rows);
  const auto add = [&](const char* kind, record::Severity severity, record::Part part,
                       const std::vector<std::string>& where, const std::string& text,
                       const std::vector<int>& ranks = {}) {
    if (where.empty()) return;
    diagnosis.findings.push_back({.kind = kind,
                                  .severity = severity,
                                  .text = fmt::format("On {}, {}.", base::host_list(where), text),
                                  .hosts = where,
                                  .part = part,
                                  .scope = record::Scope::host,
                                  .ranks = ranks});
  };
  add("socket_fallback", record::Severity::warn, record::Part::settings, on_sockets,
      "NCCL used TCP sockets although an InfiniBand or RoCE port is up. Check NCCL_IB_DISABLE, NCCL_IB_HCA and "
      "NCCL_NET, and that the job can see libibverbs and /dev/infiniband");
  add("gpudirect_off", record::Severity::warn, record::Part::settings, staged,
      fmt::format("NCCL staged the network traffic of {} through host memory, without GPUDirect RDMA. ",
                  base::rank_list(staged_ranks)) +
          (gdr_possible ? "The driver supports it, so check NCCL_NET_GDR_LEVEL, and that each GPU has a NIC on "
                          "its PCIe switch"
                        : "It needs the nvidia-peermem module or DMA-BUF, and neither was seen"),
      staged_ranks);
  add("shared_memory", record::Severity::info, record::Part::gpu_link, through_host,
      "some GPUs exchanged data through host memory and not directly; stallmap peer says why");
}

}  // namespace stallmap::transport
