#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/transport/judge.hpp"
#include "collectives/transport/rows.hpp"

namespace stallmap::transport {

std::string transport_text(const record::Diagnosis& diagnosis) {
  std::map<std::string, std::vector<std::string>> hosts;
  for (const auto& row : record::rows_of<HostTransportRow>(diagnosis, "transport")) {
    std::vector<std::string> parts;
    if (!row.within_node.empty()) parts.push_back(row.within_node + " within the node");
    if (!row.between_nodes.empty()) parts.push_back(row.between_nodes + " between nodes");
    if (!row.gpudirect_rdma.empty()) parts.push_back("GPUDirect RDMA " + row.gpudirect_rdma);
    if (parts.empty()) parts.emplace_back("unknown, since its log shows no connection");
    if (!row.nvls.empty()) parts.push_back("NVLS " + row.nvls);
    hosts[base::join(parts, ", ")].push_back(row.host);
  }
  std::string text;
  for (const auto& [transport, names] : hosts)
    text += fmt::format("NCCL's transport on {}: {}.\n", base::host_list(names), transport);
  return text.empty() ? "" : "\n" + text;
}

}  // namespace stallmap::transport
