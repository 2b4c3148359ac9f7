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
        "Some of " + base::join(test_names(), ", ") + ", with commas (default: all that apply)"},
       {"size", "SIZE", "The size of a copy (default: up to 256M, as memory and --time allow)"},
       {"gpus", "visible|own",
        "visible (the default) measures every GPU that a rank sees. own measures one for each rank"},
       {"device", "auto|cuda", "Both need a GPU on every rank"}}};
  return {.command = {.name = "peer",
                      .summary = "Measure and judge copies from GPU to GPU, and between host and GPU",
                      .operands = {},
                      .examples = {"stallmap peer",
                                   "srun --mpi=pmix --ntasks-per-node=8 --gpus-per-node=8 stallmap peer",
                                   "stallmap peer --tests pairs --size 512M"},
                      .groups = {method,
                                 session::common_options("The most time for the whole command (default 60s)")}},
          .make_job = make_job,
          .fails_on_findings = true,
          .judge = diagnose_peer,
          .printer = {peer_text},
          .add_figures = add_figures};
}

}  // namespace stallmap::peer
