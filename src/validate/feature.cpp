#include <fmt/format.h>

#include <filesystem>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/links/links.hpp"
#include "compare/compare.hpp"
#include "health/expectation.hpp"
#include "session/job_settings.hpp"
#include "session/summary_output.hpp"
#include "site/site.hpp"
#include "validate/job.hpp"
#include "validate/judge.hpp"
#include "validate/validate.hpp"

namespace stallmap::validate {
namespace {

std::string waived_parts(const options::Settings& settings, session::DeviceWish device) {
  const auto parse = [](const std::string& list) {
    std::set<std::string> parts;
    for (const std::string& word : base::split(list, ',')) {
      const std::string part = base::lower_case(base::trim(word));
      if (!part.empty() && std::ranges::count(kParts, part) == 0)
        throw base::UsageError(fmt::format("'{}' is not a part; choose from {}", part,
                                           base::join({kParts.begin(), kParts.end()}, ", ")));
      if (!part.empty()) parts.insert(part);
    }
    return parts;
  };
  std::set<std::string> parts = settings.parsed("waive", parse).value_or(std::set<std::string>{});
  if (device == session::DeviceWish::emulated) parts.insert({"gpu", "peer", "gpudirect"});
  return base::join({parts.begin(), parts.end()}, ",");
}

std::unique_ptr<session::Job> make_job(session::Session& session, const options::Settings& settings) {
  Request request{settings.duration("time").value_or(std::chrono::minutes(2)),
                  settings.duration("soak").value_or(base::Seconds(0)),
                  settings.text("data").value_or(""),
                  session::nics_of(settings),
                  session::device_wish(settings),
                  session::json_takes_stdout(settings) ? STDERR_FILENO : STDOUT_FILENO};
  if (request.time < std::chrono::seconds(2))
    throw base::UsageError("--time is too short for any test; give --time 2s or more");
  record::RunRecord& record = session.record();
  compare::store_thresholds(record, settings);
  record.settings.insert(
      {{"soak_seconds", request.soak.count()},
       {"data", request.data},
       {"waived", waived_parts(settings, request.device)},
       {"nics", base::join(request.nics, ",")},
       {"baseline", settings.text("baseline").value_or("")},
       {"changed",
        settings.parsed("changed", [](const std::string& list) { return base::expand_hosts(list), list; })
            .value_or("")}});
  if (const auto path = settings.text("baseline")) {
    session::on_root_with_files(session, [features = session.features(), path,
                                          own = settings.text("output").value_or("")](record::RunRecord& into) {
      compare::load_comparable(features, *path, own, true).store(into, compare::kBaselineProbe);
      into.probe(compare::kBaselineProbe).parameters["is_folder"] =
          std::int64_t{std::filesystem::is_directory(*path) ? 1 : 0};
    });
  }
  if (const auto path = settings.text("expect"))
    session::on_root_with_files(session,
                                [path](record::RunRecord& into) { health::store_expectations(into, *path); });
  if (const auto path = settings.text("cabling")) {
    world::find_placement(session.world(), record);
    session::on_root_with_files(session, [path](record::RunRecord& into) { site::store_cabling(into, *path); });
  }
  return std::make_unique<ValidateJob>(session, std::move(request));
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup what{
      "What to check",
      {{"baseline", "FILE|DIR",
        "Also fail any part that has become slower since this earlier results file, or since the files in this "
        "folder."},
       health::expect_option(),
       {"cabling", "FILE", "Check each port's leaf switch and rail against this output of ibnetdiscover."},
       {"changed", "HOSTLIST",
        "Name the nodes that were worked on, as in gpu[017-032]. The others then set the standard, and paths "
        "between the two sets are tested first."},
       {"data", "DIR",
        "Also test storage, by reading the files in this folder from every node for up to 3 seconds. Default: "
        "storage is not tested."},
       {"soak", "DURATION",
        "First load the GPUs and the network together for this long, and repeat the link tests meanwhile. "
        "Default: no soak."},
       {"nics", "LIST",
        "Test these ports, as in mlx5_0,mlx5_1 or eth1. Default: the RDMA ports that carry compute traffic, or "
        "else the Ethernet ports."},
       {"waive", "PARTS",
        "Pass even if these parts could not be tested, as in link,gpudirect. A fault that is found in one "
        "still fails. The parts are " +
            base::join({kParts.begin(), kParts.end()}, ", ") + "."},
       {"device", "auto|cuda|emulated",
        "Choose whether GPUs are tested. cuda insists on them, emulated leaves them out, and auto uses them if "
        "there are any. Default auto."}}};
  return {.command =
              {.name = "validate",
               .summary =
                   "Test nodes and the network between them, and either sign them off or name the faulty part",
               .operands = {},
               .examples = {"srun --mpi=pmix --nodes=64 --ntasks-per-node=8 --gpus-per-node=8 stallmap "
                            "validate --baseline last-week.h5",
                            "srun --mpi=pmix stallmap validate --changed 'gpu[017-032]' --cabling "
                            "ibnetdiscover.txt --soak 12m"},
               .groups = {what, compare::threshold_options(),
                          session::common_options("Take at most this long, in addition to --soak. Testing GPUs "
                                                  "needs about 20s. Default 2m.")}},
          .make_job = make_job,
          .fails_on_findings = true,
          .avoids_dead_paths = true,
          .judge = diagnose_validate,
          .judges_gpu_health = true,
          .printer = {validate_text, links::add_ports_under_test},
          .add_figures = add_figures,
          .add_reference = add_reference};
}

}  // namespace stallmap::validate
