#include "check/rows.hpp"

namespace stallmap::check {

std::vector<record::Field<LoadRow>> LoadRow::fields() {
  using Row = LoadRow;
  return {
      {"pci_address", "", "The GPU's PCI address", &Row::pci_address},
      {"outcome", "", "tested, failed, left_alone or impossible", &Row::outcome},
      {"reason", "", "Why it was not tested", &Row::reason},
  };
}

std::vector<record::Field<LoopbackRow>> LoopbackRow::fields() {
  using Row = LoopbackRow;
  return {
      {"host", "", "Host name", &Row::host},
      {"nic", "", "The port's name", &Row::nic},
      {"pci_address", "", "PCI address of the port's card", &Row::pci_address},
      {"gpu_pci_address", "", "The GPU whose memory it used; empty for host memory", &Row::gpu_pci_address},
      {"bytes_per_s", "bytes/s", "The rate of the writes; NaN if they did not work", &Row::bytes_per_s},
      {"problem", "", "Why they did not work", &Row::problem},
  };
}

std::vector<record::Field<CheckRow>> CheckRow::fields() {
  using Row = CheckRow;
  return {
      {"result", "", "pass, fail or incomplete", &Row::result},
      {"level", "", "The level of the check: 1, 2 or 3", &Row::level},
      {"gpus", "count", "GPUs that were tested at that level", &Row::gpus},
      {"ports", "count", "Ports that are up", &Row::ports},
      {"reason", "", "A reason for draining the node; empty unless it failed", &Row::reason},
  };
}

}  // namespace stallmap::check
