#include "world/ports.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"

namespace stallmap::world {
namespace {

constexpr std::array kRdmaCounters{"counters/link_downed",
                                   "counters/link_error_recovery",
                                   "counters/symbol_error",
                                   "counters/port_rcv_errors",
                                   "counters/port_rcv_remote_physical_errors",
                                   "counters/local_link_integrity_errors",
                                   "counters/port_xmit_discards",
                                   "counters/port_xmit_wait",
                                   "hw_counters/local_ack_timeout_err",
                                   "hw_counters/packet_seq_err",
                                   "hw_counters/out_of_sequence",
                                   "hw_counters/roce_adp_retrans",
                                   "hw_counters/rp_cnp_handled",
                                   "hw_counters/retrans_pkts"};
constexpr std::array kEthernetCounters{
    "carrier_changes",          "statistics/rx_errors",        "statistics/tx_errors",
    "statistics/rx_crc_errors", "statistics/rx_missed_errors", "statistics/rx_dropped",
    "statistics/tx_dropped"};

std::string folder_of(const record::PortRow& port, const std::string& root) {
  return record::is_rdma(port)
             ? fmt::format("{}/sys/class/infiniband/{}/ports/{}/", root, port.device, port.port)
             : fmt::format("{}/sys/class/net/{}/", root, port.device);
}

/// -1 if the text is no number.
std::int64_t count_in(std::string_view text) {
  std::int64_t count = -1;
  std::from_chars(text.data(), text.data() + text.size(), count);
  return count;
}

/// The file has a line of names and a line of values for each protocol.
std::int64_t tcp_retransmissions(const std::string& root) {
  std::vector<std::string> names;
  for (const std::string& line : base::split(base::read_kernel_file(root + "/proc/net/snmp"), '\n')) {
    if (!line.starts_with("Tcp:")) continue;
    const std::vector<std::string> words = base::split(line, ' ');
    for (std::size_t place = 0; place < std::min(names.size(), words.size()); ++place) {
      if (names[place] == "RetransSegs") return count_in(words[place]);
    }
    names = words;
  }
  return -1;
}

double positive_or_nan(const std::string& text, double factor) {
  const double number = std::strtod(text.c_str(), nullptr);
  return number > 0 ? number * factor : NAN;
}

std::vector<record::PortRow> rdma_ports(const std::filesystem::path& folder) {
  std::vector<record::PortRow> ports;
  for (const std::string& device : base::names_in(folder)) {
    for (const std::string& number : base::names_in(folder / device / "ports")) {
      const auto read = [&](const char* name) {
        return base::read_kernel_file(folder / device / "ports" / number / name);
      };
      record::PortRow& port = ports.emplace_back();
      port.device = device;
      port.port = std::strtol(number.c_str(), nullptr, 10);
      port.link_layer = read("link_layer");
      const std::string gid = read("gids/0");  // the subnet's prefix, then the GUID
      port.guid = gid.substr(std::min<std::size_t>(gid.size(), 20));
      const std::string state = read("state");  // "4: ACTIVE"
      port.state = state.substr(state.find(' ') + 1);
      port.bytes_per_s = positive_or_nan(read("rate"), 1e9 / 8);
    }
  }
  return ports;
}

std::vector<record::PortRow> plain_ports(const std::filesystem::path& folder) {
  std::vector<record::PortRow> ports;
  for (const std::string& device : base::names_in(folder)) {
    const auto read = [&](const char* name) { return base::read_kernel_file(folder / device / name); };
    const auto has = [&](const char* name) { return ::access((folder / device / name).c_str(), F_OK) == 0; };
    const bool ethernet = read("type") == "1";
    const bool unused_and_virtual = !has("device") && read("operstate") != "up";
    if (!ethernet || unused_and_virtual || has("bridge") || has("device/infiniband")) continue;
    record::PortRow& port = ports.emplace_back();
    port.device = device;
    port.link_layer = "Ethernet";
    port.guid = read("address");
    port.state = read("operstate");
    port.bytes_per_s = positive_or_nan(read("speed"), 1e6 / 8);
  }
  return ports;
}

}  // namespace

std::vector<record::PortRow> list_ports(const std::string& sysfs, const std::string& slurm_leaf) {
  std::vector<record::PortRow> ports;
  for (auto family : {rdma_ports(sysfs + "/class/infiniband"), plain_ports(sysfs + "/class/net")}) {
    if (ports.empty() && family.size() == 1) family.front().leaf_switch = slurm_leaf;
    std::int64_t rail = 0;
    for (record::PortRow& port : family) port.rail = rail++;
    ports.insert(ports.end(), family.begin(), family.end());
  }
  return ports;
}

std::string leaf_switch(const std::string& address, const std::string& pattern) {
  const auto names = base::split(address, '.');
  const auto kinds = base::split(pattern, '.');
  return names.size() == kinds.size() && names.size() >= 2 ? names[names.size() - 2] : "";
}

Traffic Traffic::since(const Traffic& before) const {
  const auto rise = [](std::int64_t from, std::int64_t to) { return from >= 0 && to >= from ? to - from : -1; };
  return {rise(before.sent, sent), rise(before.received, received)};
}

Traffic read_traffic(const record::PortRow& port, const std::string& root) {
  const auto read = [&](const char* name) {
    return count_in(base::read_kernel_file(folder_of(port, root) + name));
  };
  if (!record::is_rdma(port)) return {read("statistics/tx_bytes"), read("statistics/rx_bytes")};
  // InfiniBand counts in words of four bytes. EFA has only counters of its own.
  const Traffic words{read("counters/port_xmit_data"), read("counters/port_rcv_data")};
  if (words.sent >= 0 && words.received >= 0) return {4 * words.sent, 4 * words.received};
  return {read("hw_counters/tx_bytes"), read("hw_counters/rx_bytes")};
}

Counters read_trouble_counters(const record::PortRow& port, const std::string& root) {
  Counters counters;
  const auto add = [&](const auto& files) {
    for (const char* file : files)
      counters[std::filesystem::path(file).filename()] =
          count_in(base::read_kernel_file(folder_of(port, root) + file));
  };
  if (record::is_rdma(port)) {
    add(kRdmaCounters);
    // A RoCE port's cable is watched by its Ethernet interface.
    const auto interfaces = base::names_in(folder_of(port, root) + "../../device/net");
    if (port.link_layer == "Ethernet" && interfaces.size() == 1) {
      record::PortRow plain;
      plain.device = interfaces.front();
      counters.merge(read_trouble_counters(plain, root));
    }
  } else {
    add(kEthernetCounters);
    counters["tcp_retransmissions"] = tcp_retransmissions(root);
  }
  std::erase_if(counters, [](const auto& entry) { return entry.second < 0; });
  return counters;
}

}  // namespace stallmap::world
