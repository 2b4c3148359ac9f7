#include "gpu/gpu.hpp"
#include "gpu/job.hpp"
#include "gpu/judge.hpp"
#include "session/job_settings.hpp"
#include "workload/options.hpp"

namespace stallmap::gpu {
namespace {

std::unique_ptr<session::Job> make_job(session::Session& session, const options::Settings& given) {
  record::Attributes unused;
  const options::Settings settings = workload::with_workload(session.world(), given, unused);
  const Request request{session::device_wish(settings), settings.duration("time"),
                        settings.flag("oversubscribe-managed").value_or(false)};
  session.record().settings["oversubscribe_managed"] = std::int64_t{request.oversubscribe ? 1 : 0};
  if (workload::read_sample_work(settings, session.record().settings)) {
    session.record().settings["batch_size"] =
        settings.integer("batch-size", 1, workload::kLargestBatch).value();
  }
  return std::make_unique<GpuJob>(session, request);
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup step{
      "A training step to place on the roofline",
      {{"workload", "NAME|FILE.yaml",
        "Take the step from a built-in profile, such as llm, or from a workload file, as run does."},
       {"batch-size", "N", "Put this many samples in the step. Default 64."},
       {workload::kFlops, "NUMBER",
        "Give the bf16 operations that one sample takes, forward and backward, as in 24.6e9. It goes with "
        "--device-bytes-per-sample."},
       {workload::kDeviceBytes, "SIZE",
        "Give the bytes of GPU memory that one sample's step reads and writes. It goes with "
        "--flops-per-sample."}}};
  const options::OptionGroup method{
      "Method",
      {{"device", "auto|cuda|emulated",
        "Choose whether GPUs are tested. cuda insists on them, and emulated tests only host memory. auto uses "
        "them if there are any. Default auto."},
       {"oversubscribe-managed", "",
        "Also read 1.5 times the GPU's memory as unified memory. This can hang a GPU, above all in a virtual "
        "machine. It can take minutes beyond --time, so raise --timeout too."}}};
  return {
      .command =
          {.name = "gpu",
           .summary = "Measure each GPU's memory bandwidth and matrix rates, and name any slow GPU",
           .operands = {},
           .examples = {"srun --mpi=pmix --ntasks-per-node 8 --gpus-per-node 8 stallmap gpu",
                        "stallmap gpu --flops-per-sample 24.6e9 --device-bytes-per-sample 300M"},
           .groups = {step, method,
                      session::common_options("Take about this long. Default 60s, or 10s with no GPU.")},
           .notes =
               {"It also measures unified memory, and the host memory of each NUMA node. Start one rank for",
                "each GPU."}},
      .make_job = make_job,
      .fails_on_findings = true,
      .judge = diagnose_gpu_and_health,
      .judges_gpu_health = true,
      .printer = {gpu_text},
      .add_figures = add_figures,
      .add_reference = add_reference};
}

}  // namespace stallmap::gpu
