#include "world/node_facts.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "world/hardware_tree.hpp"
#include "world/ports.hpp"

namespace stallmap::world {
namespace {

std::string device_folder(const record::PortRow& port, const std::string& root) {
  return fmt::format("{}/sys/class/{}/{}/", root, is_rdma(port) ? "infiniband" : "net", port.device);
}

std::vector<record::FactRow> rows_from(const std::map<std::string, std::string>& facts) {
  std::vector<record::FactRow> rows;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) rows.push_back({.name = name, .value = value});
  }
  return rows;
}

}  // namespace

std::vector<record::FactRow> node_facts(const std::string& root) {
  const auto read = [&](const std::string& path) { return base::read_kernel_file(root + path); };
  std::map<std::string, std::string> facts{{"nvidia_driver", read("/sys/module/nvidia/version")},
                                           {"nvidia_peermem", read("/sys/module/nvidia_peermem/version")},
                                           {"mlx5_driver", read("/sys/module/mlx5_core/version")},
                                           {"bios", read("/sys/class/dmi/id/bios_version")},
                                           {"iommu", "off"}};
  const std::string memory = read("/proc/meminfo");
  if (memory.starts_with("MemTotal:"))
    facts["memory_gib"] = fmt::format("{:.0f}", std::strtod(&memory[9], nullptr) / (1 << 20));
  if (rlimit limit{}; ::getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
    facts["locked_memory"] = limit.rlim_cur == RLIM_INFINITY ? "unlimited" : std::to_string(limit.rlim_cur);
  for (const std::string& group : base::names_in(root + "/sys/kernel/iommu_groups")) {
    if (facts["iommu"] != "translating")
      facts["iommu"] = read("/sys/kernel/iommu_groups/" + group + "/type").starts_with("DMA") ? "translating"
                                                                                              : "passthrough";
  }
  for (const record::PortRow& port : list_ports(root + "/sys", "")) {
    const std::string folder = device_folder(port, root);
    facts["firmware " + port.device] = base::read_kernel_file(folder + "fw_ver");
    facts["board " + port.device] = base::read_kernel_file(folder + "board_id");
    const std::vector<std::string> interfaces = base::names_in(folder + "device/net");
    facts["mtu " + port.device] = base::read_kernel_file(is_rdma(port) && !interfaces.empty()
                                                             ? folder + "device/net/" + interfaces[0] + "/mtu"
                                                             : folder + "mtu");
  }
  return rows_from(facts);
}

std::vector<record::FactRow> nic_pcie_facts(const std::string& root) {
  std::map<std::string, std::string> facts;
  for (const record::PortRow& port : list_ports(root + "/sys", "")) {
    for (const auto& [name, file] :
         {std::pair("pcie ", "device/current_link_"), {"pcie_most ", "device/max_link_"}}) {
      const std::string stem = device_folder(port, root) + file;
      const double speed = std::strtod(base::read_kernel_file(stem + "speed").c_str(), nullptr);
      if (speed > 0 && is_up(port))
        facts[name + port.device] = fmt::format("{:g} GT/s x{}", speed, base::read_kernel_file(stem + "width"));
    }
  }
  return rows_from(facts);
}

std::vector<record::FactRow> affinity_facts() {
  constexpr unsigned short kNvidia = 0x10de;
  const HardwareTree tree = load_hardware_tree(PciDevices::with);
  if (!tree) return {};
  hwloc_topology_t topology = tree.get();
  std::vector<hwloc_obj_t> nics;
  for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_osdev(topology, device)) != nullptr;) {
    if (device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS) nics.push_back(device);
  }
  const auto bridge_above = [](hwloc_obj_t object) {
    while (object->parent->type == HWLOC_OBJ_PCI_DEVICE ||
           (object->parent->type == HWLOC_OBJ_BRIDGE &&
            object->parent->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI))
      object = object->parent;
    return object;
  };
  // Null where the firmware does not say which socket a device is on.
  const auto package = [&](hwloc_obj_t object) {
    hwloc_obj_t cpus = hwloc_get_non_io_ancestor_obj(topology, object);
    return cpus->type == HWLOC_OBJ_PACKAGE ? cpus
                                           : hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, cpus);
  };
  std::map<std::string, std::string> facts;
  int gpus = 0;
  for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_pcidev(topology, device)) != nullptr;) {
    const auto& pci = device->attr->pcidev;
    if (pci.vendor_id != kNvidia || pci.class_id >> 8U != 3) continue;
    ++gpus;
    const auto shares = [&](const auto& above) {
      return std::ranges::any_of(nics, [&](hwloc_obj_t nic) { return above(nic) == above(device); });
    };
    const bool placed = package(device) != nullptr && std::ranges::all_of(nics, package);
    const std::string name =
        fmt::format("nearest_nic {:04x}:{:02x}:{:02x}.{}", pci.domain, pci.bus, pci.dev, pci.func);
    if (shares(bridge_above)) {
      facts[name] = "same PCIe switch";
    } else if (package(device) != nullptr && shares(package)) {
      facts[name] = "same socket";
    } else if (placed && !nics.empty()) {
      facts[name] = "other socket";
    }
  }
  facts["gpus"] = std::to_string(gpus);
  return rows_from(facts);
}

}  // namespace stallmap::world
