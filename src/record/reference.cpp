#include "record/reference.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "record/figures.hpp"
#include "record/inventory_rows.hpp"
#include "record/schema.hpp"
#include "record/telemetry_rows.hpp"

namespace stallmap::record {

void Reference::add_kinds(std::initializer_list<FindingKind> more) {
  kinds.insert(kinds.end(), more);
}

void Reference::add_some(Source source, Names names, bool named) {
  Reference all;
  source(all);
  std::set<std::string_view> unused(names);
  const auto wanted = [&](std::string_view own) {
    const auto* found = std::ranges::find_if(names, [&](std::string_view name) {
      return name.starts_with('/') ? own.starts_with(name) : own == name;
    });
    if (found != names.end()) unused.erase(*found);
    return (found != names.end()) == named;
  };
  for (const Entry& entry : all.tables) {
    if (wanted(entry.path)) tables.push_back(entry);
  }
  for (const FindingKind& kind : all.kinds) {
    if (wanted(kind.kind)) kinds.push_back(kind);
  }
  if (!unused.empty()) throw std::logic_error("the reference has no " + std::string(*unused.begin()));
}

void add_file_reference(Reference& reference) {
  reference.add_table<NodeRow>("/nodes");
  reference.add_table<RankRow>("/ranks");
  reference.add_table<PortRow>("/ports");
  reference.add_table<HeadlineRow>("/diagnosis/headlines");
  for (const auto& [name, table] : tables_of({})) reference.tables.push_back({"/diagnosis/" + name, table});
}

void add_verdict_reference(Reference& reference) {
  Diagnosis diagnosis;
  diagnosis.verdict = Verdict{};
  for (const auto& [name, table] : tables_of(diagnosis))
    reference.tables.push_back({"/diagnosis/" + name, table});
}

void add_telemetry_reference(Reference& reference) {
  reference.add_table<TelemetryRow>("/probes/*/telemetry");
  reference.add_table<TelemetrySampleRow>("/probes/*/telemetry_samples");
  reference.add_kinds({
      {"ecc_errors", "warn or fail",
       "A GPU's memory had errors while it was measured. Corrected errors warn, and uncorrected ones fail.",
       "After an uncorrected error, drain the node and reset the GPU. Have it replaced if errors come back."},
      {"nvlink_errors", "warn",
       "A GPU's counts of NVLink replay, recovery or CRC errors rose while it was measured.",
       "Run `stallmap peer` to see whether its copies are slow. If errors go on, have the GPU or its baseboard "
       "checked."},
      {"gpu_throttled", "info or warn",
       "Heat or the hardware lowered a GPU's clock while it was measured. It is only `info` if the driver "
       "alone did so, and briefly. Reaching the power cap is normal and is not reported, nor is a single "
       "reading of `hw_slowdown`.",
       "Check the node's cooling and power supply."},
      {"narrow_pcie", "warn or fail",
       "Under load, a GPU's PCIe link had fewer lanes (fail) or a lower generation (warn) than its slot, or "
       "than the other GPUs of its baseboard. In a virtual machine the slot is unknown.",
       "Reseat the GPU or its riser."},
      {"pcie_errors", "warn",
       "A GPU's PCIe link sent more than `most_pcie_replays` packets again in one probe.",
       "Reseat the GPU or its riser."},
      {"xid", "warn or fail",
       "The driver reported an Xid event while the GPU was measured. It fails if NVIDIA's catalogue asks for a "
       "reset or a repair.",
       "Look the number up in NVIDIA's Xid catalogue. If it fails, drain the node and reset the GPU."},
      {"gpu_lost", "fail", "A GPU fell off the PCIe bus while it was measured.",
       "Drain the node and power-cycle it. Have the GPU checked if it happens again."},
      {"mig", "info", "The GPU is a MIG slice, so its rates are not those of a whole GPU.",
       "Run on whole GPUs to compare with other nodes."},
      {"no_telemetry", "warn",
       "NVML is missing or did not answer on these hosts, so clocks, heat and errors were not seen. The "
       "measurements went on.",
       "Make `libnvidia-ml.so.1` visible to the job, and check that `nvidia-smi` answers."},
  });
}

void add_gpu_work_reference(Reference& reference) {
  add_telemetry_reference(reference);
  reference.add_table<GpuFaultRow>("/probes/gpu_faults/gpus");
  reference.add_kinds({
      {"wrong_data", "fail", "A GPU computed or copied wrong data, which ended the test.",
       "Drain the node, and run `stallmap check --level 3` on it."},
      {"gpu_hung", "fail", "A GPU did not finish its work within `--timeout`, which ended the test.",
       "Drain the node and reset the GPU, or reboot."},
      {"simulated", "warn", "The GPUs were the stand-ins of stallmap's tests, so no figure is a measurement.",
       "Do not use the figures to judge hardware."},
  });
}

}  // namespace stallmap::record
