#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "device/device.hpp"

namespace stallmap::device {

bool has_nvidia_hardware(const std::string& root) {
  if (::access((root + "/proc/driver/nvidia/version").c_str(), F_OK) == 0) return true;
  // Class 0x0302 is a 3D controller: a GPU with no display, which has no use without a driver.
  const std::string devices = root + "/sys/bus/pci/devices/";
  const auto addresses = base::names_in(devices);
  return std::any_of(addresses.begin(), addresses.end(), [&](const std::string& address) {
    return base::read_kernel_file(devices + address + "/vendor") == "0x10de" &&
           base::read_kernel_file(devices + address + "/class").starts_with("0x0302");
  });
}

}  // namespace stallmap::device
