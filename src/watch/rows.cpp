#include "watch/rows.hpp"

#include <array>

namespace stallmap::watch {
namespace {

constexpr std::array<Costs::Column, 45> kCosts{{
    {"step_seconds", "s", "The whole step, from the end of the last step's optimizer to the end of this one's",
     &Costs::step_seconds},
    {"data_wait_seconds", "s", "Time that the device waited for a batch", &Costs::data_wait_seconds},
    {"handover_seconds", "s", "The part of data_wait_seconds after the batch had been made",
     &Costs::handover_seconds},
    {"epoch_wait_seconds", "s",
     "The part of data_wait_seconds that went to ending an epoch's workers and to the next epoch's first batch",
     &Costs::epoch_wait_seconds},
    {"restart_seconds", "s", "The part of epoch_wait_seconds that was not the first batch's own fetch",
     &Costs::restart_seconds},
    {"restart_cpu_seconds", "s", "Time on a CPU, or waiting for one, in starting and ending workers",
     &Costs::restart_cpu_seconds},
    {"copy_wait_seconds", "s", "A GPU's work between a batch's arrival and the forward pass",
     &Costs::copy_wait_seconds},
    {"compute_seconds", "s", "The device's work in the forward and backward passes and the optimizer",
     &Costs::compute_seconds},
    {"backward_seconds", "s", "The part of compute_seconds that one backward pass took",
     &Costs::backward_seconds},
    {"reduce_wait_seconds", "s", "Time that the device waited in collectives, without early_wait_seconds",
     &Costs::reduce_wait_seconds},
    {"early_wait_seconds", "s",
     "Time that the device waited in collectives before the step's work, such as a barrier",
     &Costs::early_wait_seconds},
    {"host_seconds", "s", "Time that the device waited for the training loop's own code", &Costs::host_seconds},
    {"ready_seconds", "s", "The part of host_seconds between a batch's arrival and the forward pass",
     &Costs::ready_seconds},
    {"launch_seconds", "s", "The part of host_seconds that went to launching kernels; only a trace shows it",
     &Costs::launch_seconds},
    {"overlapped_seconds", "s", "Compute beside a communication kernel; only a trace shows it",
     &Costs::overlapped_seconds},
    {"gc_seconds", "s", "Time that the device waited for garbage collections; on a GPU, an upper bound",
     &Costs::gc_seconds},
    {"cpu_wait_seconds", "s", "Time that the device waited because the training thread had no CPU",
     &Costs::cpu_wait_seconds},
    {"checkpoint_seconds", "s", "Time in checkpoints", &Costs::checkpoint_seconds},
    {"checkpoint_cpu_seconds", "s", "The training thread's CPU time in checkpoints",
     &Costs::checkpoint_cpu_seconds},
    {"evaluation_seconds", "s", "Time in evaluation", &Costs::evaluation_seconds},
    {"compile_seconds", "s", "Time in torch.compile's compiler", &Costs::compile_seconds},
    {"unseen_seconds", "s", "Time between the passes of a step whose data came from no known loader",
     &Costs::unseen_seconds},
    {"main_cpu_seconds", "s", "CPU time of the training process", &Costs::main_cpu_seconds},
    {"samples", "count", "Samples trained on", &Costs::samples},
    {"batches", "count", "Batches trained on", &Costs::batches},
    {"epochs", "count", "Passes over the loader that began", &Costs::epochs},
    {"checkpoints", "count", "1 if the step had a checkpoint", &Costs::checkpoints},
    {"checkpoint_bytes", "bytes", "Bytes that the training process wrote during checkpoints",
     &Costs::checkpoint_bytes},
    {"elements", "count", "Elements in the arrays of the step's batches", &Costs::elements},
    {"tensor_bytes", "bytes", "Bytes in the arrays of the step's batches", &Costs::tensor_bytes},
    {"batch_bytes", "bytes", "Bytes that reads returned while the step's batches were made",
     &Costs::batch_bytes},
    {"storage_bytes", "bytes", "Bytes that came from storage, and not from the page cache, for those reads",
     &Costs::storage_bytes},
    {"prep_cpu_seconds", "s", "CPU time of making the step's batches", &Costs::prep_cpu_seconds},
    {"prep_queue_seconds", "s", "Time that making the batches waited for a CPU", &Costs::prep_queue_seconds},
    {"blocked_seconds", "s", "Time that making the batches was blocked", &Costs::blocked_seconds},
    {"worker_cpu_seconds", "s", "All the workers' CPU time for the batches, with the hand-over",
     &Costs::worker_cpu_seconds},
    {"caught_up", "count",
     "1 if the GPU had no work left when the last kernel of the backward pass was launched", &Costs::caught_up},
    {"collectives", "count", "Collectives that were seen", &Costs::collectives},
    {"opaque_collectives", "count", "Collectives in the passes that could not be timed",
     &Costs::opaque_collectives},
    {"exchanges", "count", "Calls that are more than a meeting of all ranks, such as sends", &Costs::exchanges},
    {"collective_bytes", "bytes", "Bytes in the collectives that were seen", &Costs::collective_bytes},
    {"looks_in_read", "count", "Times that a look at a blocked fetch found it reading a file",
     &Costs::looks_in_read},
    {"looks_in_open", "count", "Times that a look at a blocked fetch found it opening or listing files",
     &Costs::looks_in_open},
    {"looks_in_socket", "count", "Times that a look at a blocked fetch found it waiting on a socket",
     &Costs::looks_in_socket},
    {"looks_elsewhere", "count",
     "Times that a look at a blocked fetch found it in anything else, such as a sleep or a lock",
     &Costs::looks_elsewhere},
}};

template <class Row>
std::vector<record::Field<Row>> with_costs(std::vector<record::Field<Row>> fields) {
  for (const Costs::Column& cost : kCosts)
    fields.push_back({cost.name, cost.units, cost.description, cost.member});
  return fields;
}

}  // namespace

std::span<const Costs::Column> Costs::columns() {
  return kCosts;
}

void Costs::add(const Costs& other, double weight) {
  for (const Column& cost : kCosts) this->*cost.member += weight * other.*cost.member;
}

std::vector<record::Field<StepRow>> StepRow::fields() {
  return with_costs<StepRow>({
      {"rank", "", "The rank", &StepRow::rank},
      {"step", "", "The step's number, from 0 at the start of this attempt", &StepRow::step},
  });
}

std::vector<record::Field<WindowRow>> WindowRow::fields() {
  return with_costs<WindowRow>({
      {"rank", "", "The rank; -1 for the mean of all", &WindowRow::rank},
      {"attempt", "", "The attempt's row in the table attempts", &WindowRow::attempt},
      {"first_step", "", "The window's first step", &WindowRow::first_step},
      {"span", "count", "Steps that the window can hold", &WindowRow::span},
      {"steps", "count", "Steps that were recorded in it", &WindowRow::steps},
  });
}

std::vector<record::Field<TrainerRow>> TrainerRow::fields() {
  return {
      {"rank", "", "The rank", &TrainerRow::rank},
      {"host", "", "Host name", &TrainerRow::host},
      {"world_size", "count", "Ranks in its default process group; 0 if it has none", &TrainerRow::world_size},
      {"started", "s", "When it imported PyTorch, by its node's clock, since 1970", &TrainerRow::started},
      {"last_step_at", "s", "When its last step was seen, by its node's clock, since 1970",
       &TrainerRow::last_step_at},
      {"steps", "count", "Steps that it took", &TrainerRow::steps},
      {"dropped", "count", "Steps that came too fast to be read", &TrainerRow::dropped},
      {"device", "", "The type of the device that computes, such as cuda or cpu", &TrainerRow::device},
      {"torch", "", "PyTorch's version", &TrainerRow::torch},
      {"python", "", "Python's version", &TrainerRow::python},
      {"loader", "", "map or iterable for a DataLoader, marked for stallmap_marks, or empty",
       &TrainerRow::loader},
      {"dataset", "", "The data set's class", &TrainerRow::dataset},
      {"data", "", "The folder of the files that it opens", &TrainerRow::data},
      {"batch_size", "count", "The DataLoader's batch_size; 0 if its data set makes the batches",
       &TrainerRow::batch_size},
      {"num_workers", "count", "The DataLoader's num_workers", &TrainerRow::num_workers},
      {"prefetch_factor", "count", "The DataLoader's prefetch_factor", &TrainerRow::prefetch_factor},
      {"persistent_workers", "boolean", "The DataLoader's persistent_workers", &TrainerRow::persistent_workers},
      {"pin_memory", "boolean", "The DataLoader's pin_memory", &TrainerRow::pin_memory},
      {"start_method", "", "How workers are started, such as fork", &TrainerRow::start_method},
      {"gradient_bytes", "bytes", "Bytes that DDP all-reduces in a step", &TrainerRow::gradient_bytes},
      {"buckets", "count", "Buckets into which DDP splits the gradient", &TrainerRow::buckets},
      {"first_bucket_bytes", "bytes", "Size of the first bucket", &TrainerRow::first_bucket_bytes},
      {"last_bucket_bytes", "bytes", "Size of the last bucket", &TrainerRow::last_bucket_bytes},
      {"parameters", "count", "Parameters that its optimizers hold", &TrainerRow::parameters},
      {"idle_cpus", "count", "Its share of the CPUs that it may use and that were recently idle",
       &TrainerRow::idle_cpus},
      {"quota_cgroup", "", "The cgroup whose CPU quota it shares", &TrainerRow::quota_cgroup},
  };
}

std::vector<record::Field<GroupRow>> GroupRow::fields() {
  return {
      {"name", "", "PyTorch's name for the group", &GroupRow::name},
      {"backend", "", "PyTorch's back end, such as nccl or gloo", &GroupRow::backend},
      {"size", "count", "Ranks in the group", &GroupRow::size},
      {"ranks", "", "Its ranks, with commas or as FIRST-LAST:STRIDE", &GroupRow::ranks},
  };
}

std::vector<record::Field<CallRow>> CallRow::fields() {
  return {
      {"rank", "", "The rank", &CallRow::rank},
      {"step", "", "The step that made it", &CallRow::step},
      {"group", "", "Its process group's name", &CallRow::group},
      {"sequence", "", "The group's sequence number after it; 0 if that is not known", &CallRow::sequence},
      {"operation", "", "The operation, such as all_reduce", &CallRow::operation},
      {"bytes", "bytes", "Size of its largest argument", &CallRow::bytes},
  };
}

std::vector<record::Field<NodeSampleRow>> NodeSampleRow::fields() {
  return {
      {"host", "", "Host name", &NodeSampleRow::host},
      {"seconds", "s", "The end of the interval, since stallmap watch started", &NodeSampleRow::seconds},
      {"busy_cpus", "count", "CPUs of the whole node that were busy", &NodeSampleRow::busy_cpus},
      {"cpus_waiting_for_io", "count", "CPUs that were idle with a disk request outstanding",
       &NodeSampleRow::cpus_waiting_for_io},
      {"available_bytes", "bytes", "Memory that it could give without swapping",
       &NodeSampleRow::available_bytes},
      {"sent_bytes_per_s", "bytes/s", "The rate at which all its ports sent", &NodeSampleRow::sent_bytes_per_s},
      {"received_bytes_per_s", "bytes/s", "The rate at which all its ports received",
       &NodeSampleRow::received_bytes_per_s},
  };
}

std::vector<record::Field<PortTroubleRow>> PortTroubleRow::fields() {
  return {
      {"host", "", "Host name", &PortTroubleRow::host},
      {"port", "", "The port's name, such as mlx5_0:1", &PortTroubleRow::port},
      {"counter", "", "The kernel's name for the counter", &PortTroubleRow::counter},
      {"increase", "count", "How much it rose", &PortTroubleRow::increase},
  };
}

std::vector<record::Field<FlowRow>> FlowRow::fields() {
  return {
      {"source", "", "Host that sent", &FlowRow::source},
      {"target", "", "Host that received", &FlowRow::target},
      {"seconds", "s", "How long the flow was watched", &FlowRow::seconds},
      {"bytes", "bytes", "Bytes sent and acknowledged", &FlowRow::bytes},
      {"busy_seconds", "s", "Time with any bytes on their way, less waits for room at the receiver",
       &FlowRow::busy_seconds},
      {"queued_seconds", "s", "Time with 32 KiB or more on their way, estimated from the readings",
       &FlowRow::queued_seconds},
      {"readings", "count", "Readings of the bytes on their way", &FlowRow::readings},
  };
}

std::vector<record::Field<AddressRow>> AddressRow::fields() {
  return {
      {"host", "", "Host name", &AddressRow::host},
      {"address", "", "IPv4 or IPv6", &AddressRow::address},
  };
}

std::vector<record::Field<WrapperRow>> WrapperRow::fields() {
  return {
      {"host", "", "Host name", &WrapperRow::host},
      {"task", "", "Its task number with the launcher", &WrapperRow::task},
      {"ended", "boolean", "Whether this is its last part", &WrapperRow::ended},
      {"exit_status", "", "Its command's exit status; 128 plus the number of a signal that ended it",
       &WrapperRow::exit_status},
      {"cpu_seconds", "s", "CPU time of its sampler", &WrapperRow::cpu_seconds},
      {"fault", "", "Why the recorder stopped, if it did", &WrapperRow::fault},
      {"cpu_pace", "1/s", "Rounds of fixed arithmetic that its CPU does in a second", &WrapperRow::cpu_pace},
  };
}

std::vector<record::Field<AttemptRow>> AttemptRow::fields() {
  return {
      {"started", "s", "When it started, since 1970", &AttemptRow::started},
      {"hosts", "", "Its hosts, as a Slurm host list", &AttemptRow::hosts},
      {"ranks", "count", "Ranks that were seen", &AttemptRow::ranks},
      {"steps", "count", "Steps that it took", &AttemptRow::steps},
      {"seconds", "s", "The time of those steps, with the warm-up", &AttemptRow::seconds},
      {"samples", "count", "Samples trained on, over the ranks that were seen", &AttemptRow::samples},
  };
}

std::vector<record::Field<ApartRow>> ApartRow::fields() {
  return {
      {"part", "", "training, warm_up, compilation, evaluation or checkpoint", &ApartRow::part},
      {"seconds", "s", "The time spent on it, at the rank that spent most", &ApartRow::seconds},
      {"share", "fraction", "Its share of the attempt's time", &ApartRow::share},
  };
}

std::vector<record::Field<JudgedRow>> JudgedRow::fields() {
  return {
      {"first_step", "", "The first step that was judged", &JudgedRow::first_step},
      {"last_step", "", "The last step that was judged", &JudgedRow::last_step},
      {"steps", "count", "Steps judged, which leaves out those that compiled", &JudgedRow::steps},
      {"steps_taken", "count", "All steps that this attempt has taken", &JudgedRow::steps_taken},
      {"step_seconds", "s", "The mean judged step, without evaluation and with the whole run's share of pauses",
       &JudgedRow::step_seconds},
  };
}

std::vector<record::Field<CauseRow>> CauseRow::fields() {
  return {
      {"rank", "", "The rank", &CauseRow::rank},
      {"first_step", "", "The window's first step", &CauseRow::first_step},
      {"steps", "count", "Steps in the window", &CauseRow::steps},
      {"compute", "s", "The device's own work", &CauseRow::compute},
      {"storage", "s", "Waiting for reads", &CauseRow::storage},
      {"cpu", "s", "Waiting for preprocessing, or for a CPU", &CauseRow::cpu},
      {"loader", "s", "Waiting for the loader, with no cause seen", &CauseRow::loader},
      {"host", "s", "Waiting for the training process", &CauseRow::host},
      {"checkpoint", "s", "Waiting for checkpoints", &CauseRow::checkpoint},
      {"collectives", "s", "In collectives, which includes waiting for other ranks", &CauseRow::collectives},
      {"apart", "s", "Evaluation and compilation", &CauseRow::apart},
      {"unseen", "s", "Time with no known cause", &CauseRow::unseen},
  };
}

std::vector<record::Field<TrendRow>> TrendRow::fields() {
  return {
      {"step", "", "The step at about which it changed", &TrendRow::step},
      {"cause", "", "The cause whose cost changed, such as storage", &TrendRow::cause},
      {"hosts", "", "The hosts on which it changed, with commas; empty if it did on most", &TrendRow::hosts},
      {"before_seconds", "s", "What that cause cost each step before", &TrendRow::before_seconds},
      {"after_seconds", "s", "What it has cost each step since", &TrendRow::after_seconds},
  };
}

}  // namespace stallmap::watch
