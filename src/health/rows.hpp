#pragma once

#include <string>
#include <vector>

#include "record/driver_rows.hpp"

namespace stallmap::health {

inline constexpr const char* kExpectProbe = "expect";

namespace driver_state {
inline constexpr const char* kAnswered = "answered";
inline constexpr const char* kNotAsked = "not_asked";
inline constexpr const char* kUnavailable = "unavailable";  ///< to this process, or not installed
inline constexpr const char* kBroken = "broken";
inline constexpr const char* kSilent = "silent";
}  // namespace driver_state

struct NodeHealthRow : record::ByName {
  std::string host{};
  std::string driver{};
  std::string driver_state{};
  std::string problem{};
  double uptime_seconds = NAN;
  std::string kernel_log{};
  std::int64_t nvswitches = 0;
  double fabric_manager = NAN;
  std::int64_t imex_channels = 0;
  std::int64_t ports_silent = 0;

  static constexpr const char* kDescription = "What each node's survey found beside its GPUs and ports";
  static std::vector<record::Field<NodeHealthRow>> fields();
};

struct KernelEventRow : record::ByName {
  std::string host{};
  std::string pci_address{};
  std::string kind{};
  std::int64_t number = 0;
  std::int64_t fatal = 0;
  std::int64_t times = 0;
  double age_seconds = NAN;

  static constexpr const char* kDescription =
      "What the kernel's log says of the GPUs, NVSwitches and NICs: the latest event of each kind";
  static std::vector<record::Field<KernelEventRow>> fields();
};

struct PortHealthRow : record::ByName {
  std::string host{};
  std::string nic{};
  std::string pci_address{};
  std::string state{};
  std::int64_t in_use = 0;
  double bytes_per_s = NAN;
  double pcie_generation = NAN;
  double pcie_width = NAN;
  double slot_pcie_generation = NAN;
  double slot_pcie_width = NAN;
  std::string narrow_bridge{};
  double pcie_fatal_errors = NAN;
  double times_down = NAN;
  double damaged = NAN;
  double damaged_rise = NAN;

  static constexpr const char* kDescription = "Each NIC port's PCIe link and counters";
  static std::vector<record::Field<PortHealthRow>> fields();
};

struct ExpectRow : record::ByName {
  std::string model{};
  std::string name{};
  std::string value{};

  static constexpr const char* kDescription =
      "The lines of the file of --expect: what each model of node should have";
  static std::vector<record::Field<ExpectRow>> fields();
};

struct GpuIdentityRow : record::ByName {
  std::string host{};
  std::string pci_address{};
  std::string name{};
  std::string serial{};
  std::string uuid{};
  std::string vbios{};
  std::string part_number{};
  double module_id = NAN;
  std::string faults{};

  static constexpr const char* kDescription = "Each GPU's identity and faults, as a support ticket needs them";
  static std::vector<record::Field<GpuIdentityRow>> fields();
};

struct ActionRow : record::ByName {
  std::string command{};

  static constexpr const char* kDescription =
      "Commands that would drain the faulty nodes; stallmap runs none of them";
  static std::vector<record::Field<ActionRow>> fields();
};

}  // namespace stallmap::health
