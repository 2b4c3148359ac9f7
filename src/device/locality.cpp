#include "device/locality.hpp"

#include <fmt/format.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"

namespace stallmap::device {
namespace {

/// A preference, since a binding would get the job killed on a full node. Containers may refuse the call.
void prefer_node(void* memory, base::Bytes size, std::size_t node) {
  constexpr std::size_t kBits = sizeof(unsigned long) * CHAR_BIT;
  std::array<unsigned long, 1024 / kBits> mask{};
  if (node >= mask.size() * kBits) return;
  mask[node / kBits] = 1UL << (node % kBits);
  ::syscall(SYS_mbind, memory, size, MPOL_PREFERRED, mask.data(), mask.size() * kBits + 1, 0U);
}

double positive_in(const std::filesystem::path& file) {
  const double number = std::strtod(base::read_kernel_file(file).c_str(), nullptr);
  return number > 0 && number < 255 ? number : NAN;  // a device that is gone reads as 255
}

/// From "16.0 GT/s PCIe".
double generation_in(const std::filesystem::path& file) {
  const double speed = positive_in(file);
  return speed < 3 ? 1 : speed < 6 ? 2 : std::round(std::log2(speed));
}

double lesser(double one, double other) {
  return std::isnan(one + other) ? NAN : std::min(one, other);
}

double slot_width_of(const std::filesystem::path& device) {
  return lesser(positive_in(device / "max_link_width"), positive_in(device.parent_path() / "max_link_width"));
}

int node_of(const std::byte* address) {
  int node = -1;
  return ::syscall(SYS_get_mempolicy, &node, nullptr, 0UL, address, MPOL_F_NODE | MPOL_F_ADDR) == 0 ? node : -1;
}

}  // namespace

PciPlace pci_place(const std::string& pci_address, const std::string& root) {
  const std::string folder = root + "/sys/bus/pci/devices/" + pci_address;
  PciPlace place;
  const std::string node = base::read_kernel_file(folder + "/numa_node");
  std::from_chars(node.data(), node.data() + node.size(), place.numa_node);
  std::error_code ignored;
  const std::string parent = std::filesystem::canonical(folder, ignored).parent_path();
  if (const std::size_t top = parent.find("/pci", root.size()); top != std::string::npos)
    place.bridges = parent.substr(top + 1);
  return place;
}

PcieState pcie_state(const std::string& pci_address, bool virtualized, const std::string& root) {
  std::error_code error;
  const std::filesystem::path device =
      std::filesystem::canonical(root + "/sys/bus/pci/devices/" + pci_address, error);
  if (error || pci_address.empty()) return {};
  PcieState state{generation_in(device / "current_link_speed"), positive_in(device / "current_link_width")};
  const std::string counts = base::read_kernel_file(device / "aer_dev_fatal");
  if (const std::size_t total = counts.rfind("TOTAL_ERR_FATAL"); total != std::string::npos)
    state.fatal_errors = std::strtod(counts.substr(counts.rfind(' ')).c_str(), nullptr);
  if (virtualized) return state;
  state.slot_generation =
      lesser(generation_in(device / "max_link_speed"), generation_in(device.parent_path() / "max_link_speed"));
  state.slot_width = slot_width_of(device);
  // A switch is two bridges, and the upper one has the link.
  for (auto upper = device.parent_path().parent_path();
       std::filesystem::exists(upper / "max_link_width", error); upper = upper.parent_path().parent_path()) {
    if (positive_in(upper / "current_link_width") < slot_width_of(upper))
      state.narrow_bridge = upper.filename();
  }
  return state;
}

std::vector<std::string> gpu_addresses(const std::string& root) {
  const std::string devices = root + "/sys/bus/pci/devices/";
  std::vector<std::string> addresses = base::names_in(devices);
  std::erase_if(addresses, [&](const std::string& address) {
    return base::read_kernel_file(devices + address + "/vendor") != "0x10de" ||
           !base::read_kernel_file(devices + address + "/class").starts_with("0x03");
  });
  return addresses;
}

HostMemory allocate_near(base::Bytes size, int numa_node) {
  // The heap could hand back pages that were placed before.
  void* mapped = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    throw base::UsageError(fmt::format(
        "cannot get {} of host memory: {}; ask for more, or use smaller copies (stallmap peer --size)",
        base::format_size(size), base::errno_text(errno)));
  }
  const std::shared_ptr<std::byte> memory(static_cast<std::byte*>(mapped),
                                          [size](std::byte* start) { ::munmap(start, size); });
  // Small pages overrun an IOMMU's cache.
  ::madvise(mapped, size, MADV_HUGEPAGE);
  if (numa_node >= 0) prefer_node(mapped, size, static_cast<std::size_t>(numa_node));
  std::memset(mapped, 0, size);
  const int first = node_of(memory.get());
  return {{memory, Region::Kind::pageable}, first == node_of(memory.get() + size - 1) ? first : -1};
}

}  // namespace stallmap::device
