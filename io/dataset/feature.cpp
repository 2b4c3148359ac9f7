#include "io/dataset/dataset.hpp"
#include "io/dataset/job.hpp"
#include "io/dataset/judge.hpp"
#include "session/job_settings.hpp"
#include "workload/judge.hpp"
#include "workload/options.hpp"

namespace stallmap::dataset {
namespace {

std::unique_ptr<session::Job> make_job(session::Session& session, const options::Settings& settings) {
  workload::Request request = workload::read_request(session, settings, workload::DataUse::write);
  if (request.data.empty()) throw base::UsageError("give --data the folder to write the data set in");
  const workload::DataSpec& spec = request.spec;
  spec.check();
  session::device_wish(settings);
  const auto threads = static_cast<int>(settings.integer("threads", 1, workload::kMostThreads).value_or(4));
  session.record().settings.insert(
      {{"device", "emulated"},
       {"prep", request.prep},
       {"format", spec.arrangement.format->name},
       {"files", record::whole(spec.files)},
       {"samples_per_file", record::whole(spec.arrangement.samples_per_file)},
       {"sample_bytes", record::whole(spec.sample_size)},
       {"data_bytes", std::round(static_cast<double>(spec.files) * spec.file_bytes())},
       {"memory_bytes_per_rank",
        record::whole(
            3 * static_cast<base::Bytes>(threads) *
            ((spec.sample_size + 2 * spec.size_deviation) *
                 (spec.arrangement.format->written_in_memory ? spec.arrangement.samples_per_file : 1) +
             4 * base::kMiB))}});
  return std::make_unique<DatasetJob>(session, std::move(request), threads);
}

}  // namespace

session::Feature feature() {
  return {
      .command =
          {.name = "dataset",
           .summary = "Write a synthetic data set for a workload, so that run can measure storage with it",
           .operands = {},
           .examples =
               {"stallmap dataset --format tar --files 64 --samples-per-file 1000 --data /scratch/set",
                "srun --mpi=pmix -n 16 stallmap dataset --workload unet3d --files 3500 --data /scratch/unet3d"},
           .groups =
               {workload::workload_options(),
                workload::workload_detail_options(),
                {"Method",
                 {session::unused_device_option(),
                  {"threads", "N", "Write with this many threads on each rank. Default 4."}}},
                session::common_options(
                    "Stop after this long. The same command later goes on from there. Default: no limit.")},
           .notes =
               {"The data set is written to --data, which must be given. That folder must be new or empty, or",
                "hold an unfinished set of the same command."}},
      .make_job = make_job,
      .fails_on_findings = true,
      .judge = diagnose_dataset,
      .printer = {.add_json = workload::add_workload_keys},
      .add_reference = add_reference};
}

}  // namespace stallmap::dataset
