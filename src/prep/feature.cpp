#include "prep/job.hpp"
#include "prep/judge.hpp"
#include "prep/prep.hpp"
#include "session/job_settings.hpp"
#include "workload/options.hpp"

namespace stallmap::prep {
namespace {

std::unique_ptr<session::Job> make_job(session::Session& session, const options::Settings& settings) {
  workload::Request request = workload::read_request(session, settings, workload::DataUse::read);
  if (request.sample_work && !request.step_time_given)
    throw base::UsageError("prep runs no GPU, so it needs --step-time to know what a GPU takes");
  session::device_wish(settings);
  session.record().settings.insert({{"device", "emulated"}, {"gpu_rate_is_input", std::int64_t{1}}});
  return std::make_unique<PrepJob>(session, std::move(request));
}

}  // namespace

session::Feature feature() {
  return {.command =
              {.name = "prep",
               .summary = "Measure CPU preprocessing alone, and say how many cores each GPU needs",
               .operands = {},
               .examples =
                   {"stallmap prep --data /datasets/imagenet --batch-size 256 --step-time 110ms",
                    "stallmap prep --data /datasets/imagenet --prep python:loader:transform --prep-threads 32"},
               .groups = {workload::workload_options(),
                          workload::workload_detail_options(),
                          {"Method",
                           {session::unused_device_option(),
                            {"seed", "N",
                             "Seed the random crops with this number. Default: a new seed, which is stored "
                             "with the results."}}},
                          session::common_options(
                              "Take about this long for all the thread counts together. Default 20s.")}},
          .make_job = make_job,
          .judge = diagnose_prep,
          .printer = {prep_text, add_json},
          .add_figures = add_figures,
          .add_reference = add_reference};
}

}  // namespace stallmap::prep
