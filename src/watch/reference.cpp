#include "attribution/reference.hpp"
#include "collectives/transport/reference.hpp"
#include "hang/reference.hpp"
#include "watch/watch.hpp"

namespace stallmap::watch {

void add_reference(record::Reference& reference) {
  record::add_telemetry_reference(reference);
  attribution::add_reference(reference);
  transport::add_reference(reference);
  hang::add_reference(reference);
  reference.add_table<StepRow>("/probes/pipeline/steps");
  reference.add_table<WindowRow>("/probes/pipeline/history");
  reference.add_table<TrainerRow>("/probes/job/trainers");
  reference.add_table<GroupRow>("/probes/job/process_groups");
  reference.add_table<CallRow>("/probes/job/collectives");
  reference.add_table<attribution::ExchangeRow>("/probes/job/exchanges");
  reference.add_table<NodeSampleRow>("/probes/job/node_samples");
  reference.add_table<PortTroubleRow>("/probes/job/port_trouble");
  reference.add_table<FlowRow>("/probes/job/flows");
  reference.add_table<WrapperRow>("/probes/job/wrappers");
  reference.add_table<AttemptRow>("/probes/job/attempts");
  reference.add_table<WindowRow>(
      "/probes/job/attempt_history",
      "The history of up to 16 attempts of a job that was restarted, as the mean of all ranks");
  reference.add_table<JudgedRow>("/diagnosis/judged");
  reference.add_table<ApartRow>("/diagnosis/apart");
  reference.add_table<TrendRow>("/diagnosis/changes");
  reference.add_table<CauseRow>("/diagnosis/causes");
  reference.add_kinds({
      {"slowed_down", "warn",
       "Since the step that the finding names, one cause has steadily cost more of each step.",
       "Look for what changed at that time: on the named hosts, or else in the job or on the shared storage."},
      {"sped_up", "info",
       "Since the step that the finding names, one cause has steadily cost less of each step, as when the data "
       "has come into the page cache.",
       "Nothing."},
      {"launch_bound", "info",
       "The GPU finishes its kernels as fast as they are launched, so Python or a synchronisation sets its "
       "pace.",
       "Try `torch.compile`, CUDA graphs or a larger batch."},
      {"no_loader", "info",
       "No DataLoader was seen on the training thread, so the time between the passes has no known cause.",
       "Mark the wait for a batch with `stallmap_marks.data()`."},
      {"several_groups", "info",
       "The job has process groups of only some ranks, and their calls were not matched up. If those ranks "
       "work on the same batch, each sample is counted once for each of them.",
       "Divide the rates by the number of ranks that share a batch."},
      {"transport_unknown", "info", "NCCL's log was not seen, so a fall-back to TCP sockets would not show.",
       "Leave `NCCL_DEBUG` unset, or set it to `INFO` with an `NCCL_DEBUG_FILE`."},
      {"missing_ranks", "warn",
       "The latest steps of some ranks did not arrive, so the rates are those of the others.",
       "Check those ranks' nodes. If the nodes do not share the output's folder, copy their parts into it and "
       "run `stallmap report`."},
      {"recorder_stopped", "warn",
       "The recorder stopped in a process, which was not seen from then on. The job itself went on.",
       "The finding gives the reason. The other ranks' results still hold."},
      {"restarted", "info", "The job was started several times, and the verdict is on the last attempt.",
       "See `/probes/job/attempts` for the earlier ones."},
  });
}

}  // namespace stallmap::watch
