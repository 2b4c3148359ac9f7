#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "output/exports.hpp"
#include "output/json.hpp"
#include "record/inventory_rows.hpp"
#include "record/step_rows.hpp"

namespace stallmap::output {
namespace {

/// Five events for each make a file of about 90 MB, which a browser still loads.
constexpr std::size_t kMostSteps = 200'000;

struct Track {
  std::size_t process = 0;
  double seconds = 0;
  std::int64_t steps = 0;
};

std::string name_event(const char* kind, std::size_t process, std::int64_t thread, const std::string& name) {
  return Json{{"ph", "M"},
              {"name", kind},
              {"pid", process},
              {"tid", thread},
              {"args", {{"name", base::printable(name)}}}}
      .dump();
}

/// Times are whole microseconds, so that rounding cannot push a part out of its step.
void add_step(const record::StepRow& step, Track& track, std::string& events) {
  const auto slice = [&](const char* name, std::int64_t from, std::int64_t to, const std::string& more) {
    if (to > from)
      events += fmt::format(
          ",\n"
          R"({{"ph":"X","name":"{}","pid":{},"tid":{},"ts":{},"dur":{}{}}})",
          name, track.process, step.rank + 1, from, to - from, more);
  };
  if (!(step.step_seconds >= 0 && step.step_seconds < 1e6)) return;
  std::int64_t at = std::llround(track.seconds * 1e6);
  track.seconds += step.step_seconds;
  const std::int64_t end = std::llround(track.seconds * 1e6);
  slice("step", at, end, fmt::format(R"(,"args":{{"step":{}}})", step.step));
  for (const auto& [name, seconds] : {std::pair("wait for data", step.data_wait_seconds),
                                      {"wait for the copy", step.copy_wait_seconds},
                                      {"compute", step.compute_seconds},
                                      {"wait in the all-reduce", step.reduce_wait_seconds}}) {
    const std::int64_t until =
        std::min<std::int64_t>(at + std::llround(std::fmin(std::fmax(seconds, 0), 1e6) * 1e6), end);
    slice(name, std::exchange(at, until), until, "");
  }
}

}  // namespace

std::string chrome_trace(const record::RunRecord& record) {
  const record::ProbeRecord* pipeline = record.find_probe(record::kStepsProbe);
  if (pipeline == nullptr || pipeline->table("steps").rows() == 0)
    throw base::UsageError(
        "--trace needs the steps of run's pipeline or of a watched job, and this file has none");
  const std::string device = record::text_of(record.settings, "device");
  const std::string mark = device == "cuda" ? "" : " (" + device + ")";
  std::map<std::string, std::size_t> processes;
  std::map<std::int64_t, Track> tracks;
  std::vector<std::string> names;
  // Viewers keep 0 for the kernel's idle task, so the numbers start at 1.
  for (const record::RankRow& rank : record::from_table<record::RankRow>(record.ranks)) {
    const auto [process, is_new] = processes.try_emplace(rank.host, processes.size() + 1);
    if (is_new) names.push_back(name_event("process_name", process->second, rank.rank + 1, rank.host + mark));
    names.push_back(
        name_event("thread_name", process->second, rank.rank + 1, fmt::format("rank {}", rank.rank)));
    tracks[rank.rank].process = process->second;
  }
  std::string events = base::join(names, ",\n");
  const auto most =
      static_cast<std::int64_t>(std::max<std::size_t>(kMostSteps / std::max<std::size_t>(tracks.size(), 1), 1));
  std::int64_t left_out = 0;
  for (const record::StepRow& step : record::from_table<record::StepRow>(pipeline->table("steps"))) {
    if (tracks.at(step.rank).steps++ < most) {
      add_step(step, tracks.at(step.rank), events);
    } else {
      ++left_out;
    }
  }
  const Json about{{"started", base::printable(record.started)},
                   {"status", base::printable(record.status)},
                   {"device", base::printable(device)},
                   {"steps_left_out", left_out},
                   {"clock", "Each rank's own durations, laid end to end from its first step"}};
  return fmt::format(R"({{"displayTimeUnit":"ms","otherData":{},"traceEvents":[)"
                     "\n{}\n]}}\n",
                     about.dump(), events);
}

}  // namespace stallmap::output
