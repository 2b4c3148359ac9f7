#include "collectives/links/rails.hpp"

#include <cstdlib>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "device/locality.hpp"
#include "record/packing.hpp"
#include "world/datagram.hpp"
#include "world/launcher.hpp"
#include "world/ports.hpp"

namespace stallmap::links {
namespace {

constexpr const char* kUcxDevices = "UCX_NET_DEVICES";

std::string bridges_to(const record::PortRow& port) {
  std::error_code ignored;
  const std::string folder = (is_rdma(port) ? "/sys/class/infiniband/" : "/sys/class/net/") + port.device;
  const std::string address = std::filesystem::canonical(folder + "/device", ignored).filename();
  return address.empty() ? "" : device::pci_place(address).bridges;
}

std::string pack_nics() {
  const auto addresses = world::interface_addresses();
  std::string bytes;
  for (const record::PortRow& port : world::list_ports("/sys", "")) {
    if (is_rdma(port) || addresses.contains(port.device))
      bytes += record::pack_text(record::pack_rows(std::vector{port})) + record::pack_text(bridges_to(port));
  }
  return bytes;
}

}  // namespace

void pin_mpi(const std::vector<std::string>& named) {
  std::vector<record::PortRow> ports = world::list_ports("/sys", "");
  std::erase_if(ports, [](const record::PortRow& port) { return !is_rdma(port) || !is_up(port); });
  if (ports.size() < 2) return;
  // The site's own list says which ports can reach each other.
  const std::string site = base::environment_variable(kUcxDevices).value_or("all");
  const bool site_chooses = named.empty() && site != "all" && !site.starts_with('^');
  const auto link_layer = main_link_layer(ports);
  std::erase_if(ports, [&](const record::PortRow& port) {
    return !is_wanted(port, site_chooses ? base::split(site, ',') : named, link_layer);
  });
  if (ports.empty()) return;
  const auto place = static_cast<std::size_t>(world::Launch::detect().local_task);
  ::setenv(kUcxDevices, name_of(ports[place % ports.size()]).c_str(), 1);
}

void pin_nccl(const RailPortRow& port) {
  const auto set = [](const char* name, const std::string& value) { ::setenv(name, value.c_str(), 1); };
  set("NCCL_PXN_DISABLE", "1");
  set("NCCL_MNNVL_ENABLE", "0");
  // NCCL gives each peer fewer channels as a job grows, and one channel does not fill a fast NIC.
  for (const char* name : {"NCCL_NCHANNELS_PER_NET_PEER", "NCCL_MIN_P2P_NCHANNELS"}) ::setenv(name, "4", 0);
  if (port.rdma == 1) {
    set("NCCL_IB_HCA", "=" + port.nic);
    set("NCCL_IB_MERGE_NICS", "0");
  } else {
    set("NCCL_NET", "Socket");
    set("NCCL_SOCKET_IFNAME", "=" + port.nic);
  }
}

std::vector<RailPortRow> find_rails(world::World& world, const world::Placement& placement,
                                    const std::vector<std::string>& named, const std::string& gpu_address) {
  std::string pin = base::environment_variable(kUcxDevices).value_or("");
  if (pin == "all" || pin.find(',') != std::string::npos) pin.clear();
  const std::string own = record::pack_text(world.host()) + record::pack_text(pin) +
                          record::pack_text(gpu_address.empty() ? "" : device::pci_place(gpu_address).bridges) +
                          (placement.rank.local_rank == 0 ? pack_nics() : "");
  std::vector<NodeNics> nodes;
  std::map<std::string, std::size_t> places;
  int rank = 0;
  for (const std::string& bytes : world.gather(own)) {
    record::Unpacker fields(bytes);
    const auto [place, added] = places.try_emplace(std::string(fields.take_text()), nodes.size());
    if (added) nodes.push_back({place->first});
    NodeNics& node = nodes[place->second];
    node.ranks.push_back({rank++, std::string(fields.take_text()), std::string(fields.take_text())});
    while (!fields.empty())
      node.nics.push_back(
          {record::unpack_rows<record::PortRow>(fields.take_text()).at(0), std::string(fields.take_text())});
  }
  return record::unpack_rows<RailPortRow>(
      world.broadcast(record::pack_rows(plan_rails(nodes, named, !gpu_address.empty()))));
}

record::PortRow own_port(const RailPortRow& port) {
  for (record::PortRow& found : world::list_ports("/sys", "")) {
    if (name_of(found) == port.nic) return std::move(found);
  }
  record::PortRow gone;
  gone.device = port.nic;
  gone.state = "absent";
  return gone;
}

}  // namespace stallmap::links
