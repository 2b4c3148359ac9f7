#include "health/reference.hpp"

#include "health/rows.hpp"
#include "record/driver_rows.hpp"

namespace stallmap::health {

void add_survey_reference(record::Reference& reference) {
  reference.add_table<NodeHealthRow>("/probes/health/nodes");
  reference.add_table<record::DriverGpuRow>("/probes/health/gpus");
  reference.add_table<KernelEventRow>("/probes/health/events");
  reference.add_table<GpuIdentityRow>("/diagnosis/gpu_inventory");
  reference.add_kinds({
      {"gpu_lost", "fail", "The driver says that a GPU has fallen off the PCIe bus.",
       "Drain the node and power-cycle it. Have the GPU checked if it happens again."},
      {"gpu_hung", "fail", "One GPU did not answer the driver's questions in time.",
       "Drain the node and reset the GPU, or reboot."},
      {"driver_hung", "fail",
       "NVIDIA's driver, or several GPUs, did not answer in time, so no one GPU is named.",
       "Drain the node and reboot it."},
      {"no_driver", "fail", "A GPU is on the PCI bus, but has no driver, or has nouveau.",
       "Install or load NVIDIA's driver."},
      {"broken_driver", "fail",
       "NVIDIA's library cannot talk to the kernel module, usually because their versions differ.",
       "Reboot after a driver update, or install matching versions."},
      {"missing_gpu", "warn or fail",
       "A baseboard shows a number of GPUs that no baseboard has, such as 7. It only warns where the "
       "NVSwitches cannot be seen, as in a virtual machine.",
       "Look for the lost GPU with `lspci` and in the kernel's log, and power-cycle the node."},
      {"remap_pending", "fail", "A bad row of GPU memory stays in use until the GPU is reset.",
       "Drain the node and reset the GPU, or reboot."},
      {"retirement_pending", "fail", "A bad page of GPU memory stays in use until the GPU is reset.",
       "Drain the node and reset the GPU, or reboot."},
      {"repair_pending", "fail", "A bad memory channel or group of SMs stays in use until the GPU is reset.",
       "Drain the node and reset the GPU, or reboot."},
      {"remap_failed", "fail", "The GPU could not replace a bad row of its memory.",
       "Drain the node, and have the GPU replaced."},
      {"unrepairable_memory", "fail", "The driver says that the GPU's memory cannot be repaired.",
       "Drain the node, and have the GPU replaced."},
      {"sram_errors", "fail", "The GPU's caches have had more uncorrected errors than NVIDIA allows.",
       "Drain the node, and have the GPU replaced."},
      {"bad_inforom", "fail", "The GPU's InfoROM, which holds its error history, is corrupt.",
       "Drain the node, and ask the vendor to repair or replace the GPU."},
      {"remapped_rows", "fail",
       "The GPU has replaced `most_remapped_rows` rows of memory or more after uncorrected errors.",
       "Drain the node, and have the GPU replaced."},
      {"retired_pages", "fail", "The GPU has retired `most_retired_pages` pages of memory or more.",
       "Drain the node, and have the GPU replaced."},
      {"no_spare_rows", "warn",
       "A bank of the GPU's memory has no spare row left, so its next bad row cannot be replaced.",
       "Plan to have the GPU replaced."},
      {"ecc_errors", "warn or fail",
       "It fails if the GPU has had an uncorrected memory error since the driver was loaded. It warns if "
       "corrected errors are rising, or number over `most_corrected`, or over `most_sram_corrected` in the "
       "caches.",
       "After an uncorrected error, drain the node and reset the GPU. Have it replaced if errors come back."},
      {"past_ecc_errors", "warn",
       "The GPU had an uncorrected memory error in the past, and nothing shows that the place was repaired.",
       "Test its memory with `stallmap check --level 3`."},
      {"recovery_action", "fail", "The driver asks for a reset of the GPU, a reboot or a drain.",
       "Drain the node, and do what the finding names."},
      {"xid", "info, warn or fail",
       "The kernel's log has an Xid event. It fails if NVIDIA's catalogue asks for a reset or a repair: 46, "
       "48, 54, 62, 64, 74, 79, 95, 110, 119, 120, 136, 140, 143, 155, 156 and 158, and 144 to 150 if the line "
       "says Fatal. An event older than `recent_seconds` is one grade milder. Xids that a job's own bug "
       "causes, such as 13, 31 and 43, are passed over.",
       "Look the number up in NVIDIA's Xid catalogue. If it fails, drain the node and reset the GPU."},
      {"sxid", "info, warn or fail",
       "The kernel's log has an SXid event, which comes from an NVSwitch. It fails if the line says Fatal. An "
       "event older than `recent_seconds` is one grade milder.",
       "If it fails, drain the node and reboot it. Have the baseboard checked if it comes back."},
      {"init_failed", "info or warn", "The kernel's log says that the driver failed to start a GPU.",
       "Check that `nvidia-smi` lists the GPU, and power-cycle the node if not."},
      {"no_kernel_log", "info",
       "The kernel's log could not be read, so Xid events from before the run were not seen.",
       "Run as root, or allow reading `/dev/kmsg`."},
      {"fabric_manager", "fail",
       "Fabric Manager is not running, or has not set a GPU up, so the NVSwitches cannot be used.",
       "Start `nvidia-fabricmanager`, in the driver's version."},
      {"fabric_degraded", "fail", "The NVLink fabric reports reduced bandwidth or a bad route.",
       "Drain the node, and read Fabric Manager's log."},
      {"split_fabric", "warn", "The GPUs of one node are in different NVLink cliques.",
       "Check the NVLink partitions of the rack."},
      {"no_imex", "info",
       "There is no IMEX channel, which NVLink between nodes needs. Some sites make one only for each job.",
       "If jobs need NVLink between nodes, start `nvidia-imex` and give them a channel."},
      {"nvlink_down", "fail",
       "A GPU on a baseboard has fewer NVLinks up than its model has. Links that sleep, or are off under MIG, "
       "do not count.",
       "Drain the node and reboot it. Have the baseboard checked if the links stay down."},
      {"c2c_down", "fail", "A link between a GPU and its Grace CPU is down.",
       "Drain the node and reboot it. Have the module checked if the link stays down."},
      {"nvlink_errors", "warn",
       "A GPU's NVLink errors are rising, a link failed to recover, or the bit error rate is over "
       "`most_bit_error_rate`.",
       "Run `stallmap peer` to see whether its copies are slow. If errors go on, have the GPU or its baseboard "
       "checked."},
      {"narrow_pcie", "warn or fail",
       "A GPU's PCIe link has fewer lanes than its slot, or than the other GPUs of its baseboard. An idle "
       "GPU's lower generation is no fault, nor is the narrow link of a Grace GPU.",
       "Reseat the GPU or its riser."},
      {"narrow_bridge", "warn", "A PCIe switch above a GPU has lost lanes on its own link.",
       "Have the switch's board and cables checked."},
      {"pcie_errors", "warn or fail",
       "The kernel counted fatal errors on a GPU's PCIe link (fail), or the link sends over "
       "`most_replays_in_minute` packets a minute again (warn).",
       "Reseat the GPU or its riser."},
      {"gpu_throttled", "warn or fail",
       "Heat or the hardware held a GPU's clock down in every reading of the survey. In `check`, a slowdown in "
       "`throttled_fail` of a probe's readings fails too.",
       "Check the node's cooling and power supply."},
      {"power_capped", "info or warn",
       "A GPU's power limit is below its default. It warns if the limit is also below the other GPUs', or "
       "under `least_site_power_limit` of the default.",
       "Unless the site meant it, set the limit back with `nvidia-smi -pl`."},
      {"less_memory", "warn", "A GPU has less memory than the others of its model on the node.",
       "Compare their ECC and MIG modes."},
      {"persistence_off", "warn",
       "Persistence mode is off, which slows every start of CUDA and clears the counts of errors.",
       "Run `nvidia-persistenced`."},
      {"ecc_off", "warn", "ECC is off, so memory errors go unseen.",
       "Turn it on with `nvidia-smi -e 1`, and reboot."},
      {"mixed_vbios", "warn", "GPUs of one model on a node have different VBIOS versions.",
       "Bring them to one version."},
      {"graphics_running", "warn", "A graphics process holds a GPU.",
       "Stop the display server on compute nodes."},
      {"not_tested", "warn",
       "The driver was not asked about the GPUs, or some of them are hidden from this process, as by a cgroup.",
       "Give the job all of the node's GPUs."},
  });
}

void add_port_reference(record::Reference& reference) {
  reference.add_table<PortHealthRow>("/probes/health/ports");
  reference.add_kinds({
      {"port_down", "warn or fail", "A network port that should carry compute traffic is down.",
       "Check its cable, its transceiver and its port on the switch."},
      {"slow_port", "warn or fail",
       "A network port has linked at a lower rate than the node's other compute ports.",
       "Reseat or replace its cable."},
      {"nic_hung", "fail", "The kernel did not answer questions about the NICs in time.",
       "Drain the node and reboot it."},
      {"nic_health", "warn", "The kernel's log has a firmware or heat alarm of a NIC.",
       "Read the alarm in `dmesg`, and check the card's cooling and firmware."},
      {"narrow_pcie", "warn or fail",
       "A NIC's PCIe link has fewer lanes, or a lower generation, than its slot. Lost lanes fail on a port "
       "that carries compute traffic.",
       "Reseat the card or its riser."},
      {"narrow_bridge", "warn", "A PCIe switch above a NIC has lost lanes on its own link.",
       "Have the switch's board and cables checked."},
      {"pcie_errors", "warn or fail",
       "The kernel counted fatal errors on a NIC's PCIe link. It fails on a port that carries compute traffic.",
       "Reseat the card or its riser."},
      {"link_flapped", "warn", "A port has gone down `most_downs_in_day` times a day or more.",
       "Reseat or replace its cable or transceiver."},
      {"link_errors", "warn",
       "A port's count of bad symbols and packets is rising, or is over `most_damaged_in_hour` an hour.",
       "Clean or replace its cable or transceiver."},
  });
}

void add_expectation_reference(record::Reference& reference) {
  reference.add_table<ExpectRow>("/probes/expect/settings");
  reference.add_table<ActionRow>("/diagnosis/actions");
  reference.add_kinds({
      {"missing_hardware", "fail",
       "A node has fewer GPUs, NVLinks, PCIe lanes, ports or CPUs, or less memory, than the file of `--expect` "
       "asks for.",
       "Find the missing part. If the node is as it should be, correct the file."},
      {"below_expected", "fail", "A rate is below the least that the file of `--expect` asks for.",
       "Check the part that the finding names. If all nodes miss the rate, correct the file."},
      {"wrong_model", "fail", "A node has another model of GPU than the file of `--expect` names.",
       "Check the node's hardware, or give its model a section in the file."},
      {"wrong_version", "warn", "A node has another driver or VBIOS version than the file of `--expect` names.",
       "Update the node or the file."},
      {"unknown_model", "warn",
       "No section of the file of `--expect` is for this node, so nothing was expected of it.",
       "Add a section for it. `--write-expect` writes one."},
  });
}

}  // namespace stallmap::health
