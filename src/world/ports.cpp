#include "world/ports.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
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

/// `folder` is that of a device under /sys/class.
void add_card(record::PortRow& port, const std::filesystem::path& folder) {
  std::error_code ignored;
  const std::filesystem::path device = std::filesystem::canonical(folder / "device", ignored);
  if (device.empty()) return;
  // A virtio card has a device of its own below the PCI one.
  for (const std::string part : device) {
    if (std::ranges::count(part, ':') == 2 && part.size() >= 12 && part[part.size() - 2] == '.')
      port.pci_address = part;
  }
  port.virtual_function = std::filesystem::is_symlink(device / "physfn", ignored) ||
                                  std::filesystem::exists(device / "physfn", ignored)
                              ? 1
                              : 0;
  if (std::filesystem::read_symlink(device / "driver", ignored).filename() == "efa") port.fabric = "efa";
  if (std::filesystem::exists(device / "cxi", ignored)) port.fabric = "slingshot";
}

/// The GID table names it, but can be empty while the port is down.
std::string interface_of(const std::filesystem::path& device, const std::string& number) {
  for (const std::filesystem::path& file :
       {device / "ports" / number / "gid_attrs/ndevs/0", device / "parent"}) {
    if (std::string name = base::read_kernel_file(file); !name.empty()) return name;
  }
  const std::vector<std::string> names = base::names_in(device / "device/net");
  return names.size() == 1 ? names.front() : "";
}

/// `folder` is that of an interface. None unless it is a bond.
std::vector<std::string> members_of(const std::string& folder) {
  std::vector<std::string> names = base::split(base::read_kernel_file(folder + "/bonding/slaves"), ' ');
  std::erase(names, "");
  return names;
}

/// The RDMA device of a bond states the rate of one member.
double members_in_use(const std::filesystem::path& interfaces, const std::string& name) {
  if (base::read_kernel_file(interfaces / name / "bonding/mode").starts_with("active-backup")) return 1;
  const auto up = std::ranges::count_if(members_of(interfaces / name), [&](const std::string& member) {
    return base::read_kernel_file(interfaces / member / "operstate") == "up";
  });
  return std::max(static_cast<double>(up), 1.0);
}

std::vector<record::PortRow> rdma_ports(const std::filesystem::path& folder) {
  std::vector<record::PortRow> ports;
  for (const std::string& device : base::names_in(folder)) {
    // iWARP takes connections only from RDMA CM, which NCCL does not use either. Its ports count as plain ones.
    if (base::read_kernel_file(folder / device / "node_type").ends_with("RNIC")) continue;
    // A ConnectX-8 shows its planes as devices for management alone.
    if (device.starts_with("smi")) continue;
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
      if (const long lid = std::strtol(read("sm_lid").c_str(), nullptr, 0); lid > 0) port.sm_lid = lid;
      if (port.link_layer == "Ethernet") port.interface = interface_of(folder / device, number);
      if (!port.interface.empty())
        port.bytes_per_s *= members_in_use(folder.parent_path() / "net", port.interface);
      // Soft-RoCE has only its interface's card, and makes its rate up.
      if (std::error_code ignored; std::filesystem::exists(folder / device / "parent", ignored))
        port.bytes_per_s = NAN;
      if (!port.interface.empty()) add_card(port, folder.parent_path() / "net" / port.interface);
      add_card(port, folder / device);
      // EFA is the one kind of RDMA port that is neither InfiniBand nor Ethernet.
      if (port.link_layer == "Unspecified" || port.link_layer == "Unknown") port.fabric = "efa";
    }
  }
  return ports;
}

std::vector<record::PortRow> plain_ports(const std::filesystem::path& folder,
                                         const std::vector<record::PortRow>& rdma) {
  std::vector<record::PortRow> ports;
  for (const std::string& device : base::names_in(folder)) {
    const auto read = [&](const char* name) { return base::read_kernel_file(folder / device / name); };
    const auto has = [&](const char* name) { return ::access((folder / device / name).c_str(), F_OK) == 0; };
    const bool ethernet = read("type") == "1";
    const bool unused_and_virtual = !has("device") && read("operstate") != "up";
    const bool of_rdma_device = std::ranges::any_of(
        base::names_in(folder / device / "device/infiniband"),
        [&](const std::string& name) { return std::ranges::count(rdma, name, &record::PortRow::device) > 0; });
    if (!ethernet || unused_and_virtual || has("bridge") || of_rdma_device) continue;
    record::PortRow& port = ports.emplace_back();
    port.device = device;
    port.link_layer = "Ethernet";
    port.guid = read("address");
    port.state = read("operstate");
    port.bytes_per_s = positive_or_nan(read("speed"), 1e6 / 8);
    add_card(port, folder / device);
  }
  return ports;
}

}  // namespace

std::vector<record::PortRow> list_ports(const std::string& sysfs, const std::string& slurm_leaf) {
  std::vector<record::PortRow> ports;
  const std::vector<record::PortRow> rdma = rdma_ports(sysfs + "/class/infiniband");
  for (auto family : {rdma, plain_ports(sysfs + "/class/net", rdma)}) {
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
  return names.size() == kinds.size() && names.size() >= 2 && kinds[kinds.size() - 2] == "switch"
             ? names[names.size() - 2]
             : "";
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
    std::vector<std::string> cables = members_of(root + "/sys/class/net/" + port.interface);
    if (cables.empty() && !port.interface.empty()) cables = {port.interface};
    for (const std::string& cable : cables) {
      for (const auto& [name, count] : read_trouble_counters({.device = cable}, root)) counters[name] += count;
      counters.erase("tcp_retransmissions");
    }
  } else {
    add(kEthernetCounters);
    counters["tcp_retransmissions"] = tcp_retransmissions(root);
  }
  std::erase_if(counters, [](const auto& entry) { return entry.second < 0; });
  return counters;
}

}  // namespace stallmap::world
