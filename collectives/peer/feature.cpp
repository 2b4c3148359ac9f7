#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "collectives/peer/job.hpp"
#include "collectives/peer/judge.hpp"
#include "collectives/peer/peer.hpp"
#include "session/job_settings.hpp"

namespace stallmap::peer {
namespace {

constexpr base::Seconds kUsualTime = std::chrono::seconds(60);

std::vector<std::string> test_names() {
  return {peer_probe::kTests.begin(), peer_probe::kTests.end()};
}

std::set<std::string> parse_tests(const std::string& text) {
  const std::vector<std::string> known = test_names();
  std::set<std::string> tests;
  for (const std::string& part : base::split(text, ',')) {
    const std::string test(base::trim(part));
    if (std::find(known.begin(), known.end(), test) == known.end()) {
      throw base::UsageError(
          fmt::format("'{}' is not a test{}", test,
                      options::suggestion(test, known, "", "use " + base::join(known, ", "))));
    }
    tests.insert(test);
  }
  return tests;
}

base::Bytes parse_copy_size(const std::string& text) {
  const base::Bytes size = base::parse_size(text);
  if (size < kLeastCopySize || size % (4 * base::kKiB) != 0)
    throw base::UsageError(fmt::format("'{}' must be a multiple of 4K, and at least 64K", text));
  return size;
}

std::unique_ptr<session::Job> make_job(session::Session& session, const options::Settings& settings) {
  if (session::device_wish(settings) == session::DeviceWish::emulated)
    throw base::UsageError("peer needs a GPU, and --device emulated has no links to measure");
  PeerRequest request{.time = settings.duration("time").value_or(kUsualTime),
                      .tests = settings.parsed("tests", parse_tests).value_or(std::set<std::string>{}),
                      .size = settings.parsed("size", parse_copy_size),
                      .only_own_gpus = settings.choice("gpus", {"visible", "own"}) == 1};
  const std::vector<std::string> named(request.tests.begin(), request.tests.end());
  session.record().settings.insert({{"time_seconds", request.time.count()},
                                    {"tests", base::join(named.empty() ? test_names() : named, ",")},
                                    {"gpu_choice", request.only_own_gpus ? "own" : "visible"}});
  return std::make_unique<PeerJob>(session, std::move(request));
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup method{
      "Method",
      {{"tests", "LIST",
        "Run only these tests, with commas between them: " + base::join(test_names(), ", ") +
            ". A test that you name and that cannot run is an error. Default: all that can run."},
       {"size", "SIZE",
        "Copy this many bytes at a time: a multiple of 4K, from 64K. Give it to compare runs. Default: up to "
        "256M, as memory and --time allow."},
       {"gpus", "visible|own",
        "Measure every GPU that any rank sees (visible), or one GPU for each rank (own). Default visible."},
       {"device", "auto|cuda", "Both choices need a GPU on every rank. Default auto."}}};
  return {
      .command = {.name = "peer",
                  .summary = "Measure copies between GPUs and between host and GPU, and name any that are slow",
                  .operands = {},
                  .examples = {"stallmap peer",
                               "srun --mpi=pmix --ntasks-per-node=8 --gpus-per-node=8 stallmap peer",
                               "stallmap peer --tests pairs --size 512M"},
                  .groups = {method,
                             session::common_options(
                                 "Take at most this long. Rounds that do not fit are left out. Default 60s.")}},
      .make_job = make_job,
      .fails_on_findings = true,
      .judge = diagnose_peer,
      .printer = {peer_text},
      .add_figures = add_figures,
      .add_reference = add_reference};
}

}  // namespace stallmap::peer
