#include "watch/rows.hpp"

#include <array>

namespace stallmap::watch {
namespace {

constexpr std::array<Costs::Column, 45> kCosts{{
    {"step_seconds", "s", "From the end of the last step's optimizer to the end of this one's",
     &Costs::step_seconds},
    {"data_wait_seconds", "s", "The device waited for a batch", &Costs::data_wait_seconds},
    {"handover_seconds", "s", "Of that, after the batch was made", &Costs::handover_seconds},
    {"epoch_wait_seconds", "s", "Of that, for the end of an epoch's workers and for the next one's first batch",
     &Costs::epoch_wait_seconds},
    {"restart_seconds", "s", "Of that again, what was not the first batch's own fetch",
     &Costs::restart_seconds},
    {"restart_cpu_seconds", "s", "Time on a CPU, or waiting for one, in starting and ending workers",
     &Costs::restart_cpu_seconds},
    {"copy_wait_seconds", "s", "A GPU's work between a batch's arrival and the forward pass",
     &Costs::copy_wait_seconds},
    {"compute_seconds", "s", "The device's work in the forward and backward passes and the optimizer",
     &Costs::compute_seconds},
    {"backward_seconds", "s", "Of that, one backward pass", &Costs::backward_seconds},
    {"reduce_wait_seconds", "s", "The device waited in collectives, without the early ones",
     &Costs::reduce_wait_seconds},
    {"early_wait_seconds", "s", "It waited in collectives before the step's work, such as a barrier",
     &Costs::early_wait_seconds},
    {"host_seconds", "s", "It waited for the training loop's own code", &Costs::host_seconds},
    {"ready_seconds", "s", "Of that, between a batch's arrival and the forward pass", &Costs::ready_seconds},
    {"launch_seconds", "s", "Of host_seconds, for kernels to be launched; only a trace shows it",
     &Costs::launch_seconds},
    {"overlapped_seconds", "s", "Compute beside a communication kernel; only a trace shows it",
     &Costs::overlapped_seconds},
    {"gc_seconds", "s", "It waited for garbage collections; on a GPU, at most so long", &Costs::gc_seconds},
    {"cpu_wait_seconds", "s", "It waited because the training thread had no CPU", &Costs::cpu_wait_seconds},
    {"checkpoint_seconds", "s", "In checkpoints", &Costs::checkpoint_seconds},
    {"checkpoint_cpu_seconds", "s", "Of that, the training thread's time on a CPU",
     &Costs::checkpoint_cpu_seconds},
    {"evaluation_seconds", "s", "In evaluation", &Costs::evaluation_seconds},
    {"compile_seconds", "s", "In torch.compile's compiler", &Costs::compile_seconds},
    {"unseen_seconds", "s", "Between the passes of a step whose data came from no known loader",
     &Costs::unseen_seconds},
    {"main_cpu_seconds", "s", "CPU time of the training process", &Costs::main_cpu_seconds},
    {"samples", "count", "Samples trained on", &Costs::samples},
    {"batches", "count", "Batches trained on", &Costs::batches},
    {"epochs", "count", "Passes over the loader that began", &Costs::epochs},
    {"checkpoints", "count", "1 if it had a checkpoint", &Costs::checkpoints},
    {"checkpoint_bytes", "bytes", "That the training process wrote meanwhile", &Costs::checkpoint_bytes},
    {"elements", "count", "In the arrays of its batches", &Costs::elements},
    {"tensor_bytes", "bytes", "Of those arrays", &Costs::tensor_bytes},
    {"batch_bytes", "bytes", "That reads returned while its batches were made", &Costs::batch_bytes},
    {"storage_bytes", "bytes", "That the page cache had to fetch for them", &Costs::storage_bytes},
    {"prep_cpu_seconds", "s", "Making its batches: on a CPU", &Costs::prep_cpu_seconds},
    {"prep_queue_seconds", "s", "Making them: ready to run, with no CPU", &Costs::prep_queue_seconds},
    {"blocked_seconds", "s", "Making them: blocked", &Costs::blocked_seconds},
    {"worker_cpu_seconds", "s", "CPU time of whole workers for them, with the hand-over",
     &Costs::worker_cpu_seconds},
    {"caught_up", "count",
     "1 if the GPU had no work left when the last kernel of the backward pass was launched", &Costs::caught_up},
    {"collectives", "count", "Collectives that were seen", &Costs::collectives},
    {"opaque_collectives", "count", "Collectives in the passes that could not be timed",
     &Costs::opaque_collectives},
    {"exchanges", "count", "Calls that are more than a meeting of all ranks, such as sends", &Costs::exchanges},
    {"collective_bytes", "bytes", "Of those that were seen", &Costs::collective_bytes},
    {"looks_in_read", "count", "Looks at a blocked fetch that found it reading a file", &Costs::looks_in_read},
    {"looks_in_open", "count", "That found it opening or listing files", &Costs::looks_in_open},
    {"looks_in_socket", "count", "That found it waiting on a socket", &Costs::looks_in_socket},
    {"looks_elsewhere", "count", "That found it in anything else, such as a sleep or a lock",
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
      {"step", "", "Its number, from 0 at the start of this attempt", &StepRow::step},
  });
}

std::vector<record::Field<WindowRow>> WindowRow::fields() {
  return with_costs<WindowRow>({
      {"rank", "", "The rank; -1 for the mean of all", &WindowRow::rank},
      {"attempt", "", "Its row in 'attempts'", &WindowRow::attempt},
      {"first_step", "", "The window's first step", &WindowRow::first_step},
      {"span", "count", "The steps that it can hold", &WindowRow::span},
      {"steps", "count", "Those that were recorded", &WindowRow::steps},
  });
}

std::vector<record::Field<TrainerRow>> TrainerRow::fields() {
  return {
      {"rank", "", "The rank", &TrainerRow::rank},
      {"host", "", "Host name", &TrainerRow::host},
      {"world_size", "count", "Of its default process group; 0 if it has none", &TrainerRow::world_size},
      {"started", "s", "When it imported PyTorch, by its node's clock, since 1970", &TrainerRow::started},
      {"last_step_at", "s", "When its last step was seen, likewise", &TrainerRow::last_step_at},
      {"steps", "count", "That it took", &TrainerRow::steps},
      {"dropped", "count", "Those that came too fast to be read", &TrainerRow::dropped},
      {"device", "", "The type of the device that computes, such as cuda or cpu", &TrainerRow::device},
      {"torch", "", "PyTorch's version", &TrainerRow::torch},
      {"python", "", "Python's version", &TrainerRow::python},
      {"loader", "", "map or iterable for a DataLoader, marked for stallmap_marks, or empty",
       &TrainerRow::loader},
      {"dataset", "", "The data set's class", &TrainerRow::dataset},
      {"data", "", "The folder of the files that it opens", &TrainerRow::data},
      {"batch_size", "count", "The loader's setting; 0 if its data set makes the batches",
       &TrainerRow::batch_size},
      {"num_workers", "count", "The loader's setting", &TrainerRow::num_workers},
      {"prefetch_factor", "count", "The loader's setting", &TrainerRow::prefetch_factor},
      {"persistent_workers", "boolean", "The loader's setting", &TrainerRow::persistent_workers},
      {"pin_memory", "boolean", "The loader's setting", &TrainerRow::pin_memory},
      {"start_method", "", "How workers are started, such as fork", &TrainerRow::start_method},
      {"gradient_bytes", "bytes", "What DDP all-reduces in a step", &TrainerRow::gradient_bytes},
      {"buckets", "count", "In so many parts", &TrainerRow::buckets},
      {"first_bucket_bytes", "bytes", "The first of those", &TrainerRow::first_bucket_bytes},
      {"last_bucket_bytes", "bytes", "The last", &TrainerRow::last_bucket_bytes},
      {"parameters", "count", "That its optimizers hold", &TrainerRow::parameters},
      {"idle_cpus", "count", "Its part of the CPUs that it may use and that were idle of late",
       &TrainerRow::idle_cpus},
      {"quota_cgroup", "", "The cgroup whose CPU quota it shares", &TrainerRow::quota_cgroup},
  };
}

std::vector<record::Field<GroupRow>> GroupRow::fields() {
  return {
      {"name", "", "PyTorch's name for it", &GroupRow::name},
      {"backend", "", "Such as nccl or gloo", &GroupRow::backend},
      {"size", "count", "Its ranks", &GroupRow::size},
      {"ranks", "", "With commas, or as FIRST-LAST:STRIDE", &GroupRow::ranks},
  };
}

std::vector<record::Field<CallRow>> CallRow::fields() {
  return {
      {"rank", "", "The rank", &CallRow::rank},
      {"step", "", "The step that made it", &CallRow::step},
      {"group", "", "Its process group's name", &CallRow::group},
      {"sequence", "", "The group's sequence number after it; 0 if that is not known", &CallRow::sequence},
      {"operation", "", "Such as all_reduce", &CallRow::operation},
      {"bytes", "bytes", "Of its largest argument", &CallRow::bytes},
  };
}

std::vector<record::Field<NodeSampleRow>> NodeSampleRow::fields() {
  return {
      {"host", "", "Host name", &NodeSampleRow::host},
      {"seconds", "s", "The end of the interval, from the wrapper's start", &NodeSampleRow::seconds},
      {"busy_cpus", "count", "Of the whole node's", &NodeSampleRow::busy_cpus},
      {"cpus_waiting_for_io", "count", "Idle with a disk request outstanding",
       &NodeSampleRow::cpus_waiting_for_io},
      {"available_bytes", "bytes", "Memory that it could give without swapping",
       &NodeSampleRow::available_bytes},
      {"sent_bytes_per_s", "bytes/s", "By all its ports", &NodeSampleRow::sent_bytes_per_s},
      {"received_bytes_per_s", "bytes/s", "By all its ports", &NodeSampleRow::received_bytes_per_s},
  };
}

std::vector<record::Field<PortTroubleRow>> PortTroubleRow::fields() {
  return {
      {"host", "", "Host name", &PortTroubleRow::host},
      {"port", "", "Such as mlx5_0:1", &PortTroubleRow::port},
      {"counter", "", "The kernel's name", &PortTroubleRow::counter},
      {"increase", "count", "By how much", &PortTroubleRow::increase},
  };
}

std::vector<record::Field<FlowRow>> FlowRow::fields() {
  return {
      {"source", "", "Host name", &FlowRow::source},
      {"target", "", "Host name", &FlowRow::target},
      {"seconds", "s", "For which it was watched", &FlowRow::seconds},
      {"bytes", "bytes", "Sent and acknowledged", &FlowRow::bytes},
      {"busy_seconds", "s", "With bytes on their way, summed over connections", &FlowRow::busy_seconds},
      {"bytes_per_s", "bytes/s", "The median of the kernel's readings of its delivery rate",
       &FlowRow::bytes_per_s},
      {"readings", "count", "How many there were", &FlowRow::readings},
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
      {"task", "", "Its number with the launcher", &WrapperRow::task},
      {"ended", "boolean", "Whether this is its last part", &WrapperRow::ended},
      {"exit_status", "", "Its command's; 128 and the number of a signal that ended it",
       &WrapperRow::exit_status},
      {"cpu_seconds", "s", "CPU time of its sampler", &WrapperRow::cpu_seconds},
      {"fault", "", "Why the recorder stopped, if it did", &WrapperRow::fault},
      {"cpu_pace", "1/s", "Rounds of fixed arithmetic that its CPU does in a second", &WrapperRow::cpu_pace},
  };
}

std::vector<record::Field<AttemptRow>> AttemptRow::fields() {
  return {
      {"started", "s", "Since 1970", &AttemptRow::started},
      {"hosts", "", "As a Slurm host list", &AttemptRow::hosts},
      {"ranks", "count", "That were seen", &AttemptRow::ranks},
      {"steps", "count", "That it took", &AttemptRow::steps},
      {"seconds", "s", "That those took, with the warm-up", &AttemptRow::seconds},
      {"samples", "count", "Over the ranks that were seen", &AttemptRow::samples},
  };
}

std::vector<record::Field<ApartRow>> ApartRow::fields() {
  return {
      {"part", "", "training, warm_up, compilation, evaluation or checkpoint", &ApartRow::part},
      {"seconds", "s", "At the rank that spent most", &ApartRow::seconds},
      {"share", "fraction", "Of the attempt", &ApartRow::share},
  };
}

std::vector<record::Field<JudgedRow>> JudgedRow::fields() {
  return {
      {"first_step", "", "The first of them", &JudgedRow::first_step},
      {"last_step", "", "The last", &JudgedRow::last_step},
      {"steps", "count", "Without those that compiled", &JudgedRow::steps},
      {"steps_taken", "count", "All that this attempt has taken", &JudgedRow::steps_taken},
      {"step_seconds", "s", "Their mean, without evaluation and with the whole run's share of pauses",
       &JudgedRow::step_seconds},
  };
}

std::vector<record::Field<CauseRow>> CauseRow::fields() {
  return {
      {"rank", "", "The rank", &CauseRow::rank},
      {"first_step", "", "The window's first step", &CauseRow::first_step},
      {"steps", "count", "Its steps", &CauseRow::steps},
      {"compute", "s", "The device's own work", &CauseRow::compute},
      {"storage", "s", "It waited for reads", &CauseRow::storage},
      {"cpu", "s", "For prep, or for a CPU", &CauseRow::cpu},
      {"loader", "s", "For the loader, with no cause seen", &CauseRow::loader},
      {"host", "s", "For the training process", &CauseRow::host},
      {"checkpoint", "s", "For checkpoints", &CauseRow::checkpoint},
      {"collectives", "s", "In collectives, which includes waiting for other ranks", &CauseRow::collectives},
      {"apart", "s", "Evaluation and compilation", &CauseRow::apart},
      {"unseen", "s", "Time with no known cause", &CauseRow::unseen},
  };
}

std::vector<record::Field<TrendRow>> TrendRow::fields() {
  return {
      {"step", "", "About when", &TrendRow::step},
      {"cause", "", "Such as storage", &TrendRow::cause},
      {"hosts", "", "With commas; empty if most changed", &TrendRow::hosts},
      {"before_seconds", "s", "What it cost a step before", &TrendRow::before_seconds},
      {"after_seconds", "s", "And since", &TrendRow::after_seconds},
  };
}

}  // namespace stallmap::watch
