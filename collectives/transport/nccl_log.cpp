#include <algorithm>

#include "base/text.hpp"
#include "collectives/transport/log_tap.hpp"

namespace stallmap::transport {
namespace {

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool made_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

/// NET/name/device[(proxy rank)][/GDRDMA[(PCI)]][/Shared]
void read_net(const std::vector<std::string>& parts, TransportRow& transport) {
  if (parts.size() < 3 || !made_of(parts[2], "0123456789()")) return;
  const bool known = std::all_of(parts.begin() + 3, parts.end(), [](const std::string& part) {
    return part == "GDRDMA" || part == "GDRDMA(PCI)" || part == "Shared";
  });
  if (!known) return;
  ++transport.net;
  if (parts[0] == "NET" || transport.network.empty()) transport.network = parts[1];
  transport.pxn += holds(parts[2], "(") ? 1 : 0;
  transport.gdr += parts.size() > 3 && parts[3].starts_with("GDRDMA") ? 1 : 0;
}

void read_connection(std::string_view way, TransportRow& transport) {
  // Old versions add the communicator.
  const std::vector<std::string> parts = base::split(way.substr(0, way.find(" comm 0x")), '/');
  if (parts.size() < 2) return;
  if (parts[0] == "P2P") ++(parts[1] == "MNNVL" ? transport.multi_node_nvlink : transport.p2p);
  if (parts[0] == "SHM") ++transport.shm;
  if (parts[0] == "NET" || parts[0] == "COLLNET") read_net(parts, transport);
}

/// Being available is not being used. NCCL sets NVLS up when it first needs it, unless told otherwise.
void read_nvls(std::string_view message, TransportRow& transport) {
  if (message.starts_with("Connected NVLS") || message.starts_with("NVLS comm 0x") ||
      holds(message, "-> Algo NVLS"))
    transport.nvls = "on";
  if (transport.nvls == "on") return;
  if (message.starts_with("NVLS multicast support is not") || holds(message, " 0 nvls channels")) {
    transport.nvls = "off";
  } else if (holds(message, " nvls channels") ||
             (message.starts_with("NVLS multicast support is available") && transport.nvls.empty())) {
    transport.nvls = "available";
  }
}

}  // namespace

void read_nccl_log_line(std::string_view line, TransportRow& transport) {
  constexpr std::string_view kMark = "NCCL INFO ";
  const std::size_t mark = line.rfind(kMark);
  if (mark == std::string_view::npos) return;
  const std::string_view message = base::trim(line.substr(mark + kMark.size()));
  const bool connection =
      message.starts_with("Channel ") || message.starts_with("Ring ") || message.starts_with("CollNet ");
  if (const std::size_t via = message.find(" via "); connection && via != std::string_view::npos) {
    const std::string_view way = message.substr(via + 5);
    read_connection(way.starts_with("direct shared memory") ? "SHM/direct" : way, transport);
  }
  if (message.starts_with("DMA-BUF is available")) transport.gdr_possible = 1;
  read_nvls(message, transport);
}

}  // namespace stallmap::transport
