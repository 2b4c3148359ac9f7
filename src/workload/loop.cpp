#include "workload/loop.hpp"

#include <fmt/format.h>

#include "attribution/judge/thresholds.hpp"
#include "base/text.hpp"

namespace stallmap::workload {
namespace {

constexpr std::int64_t kMostWorkers = 512;
/// To fork one from a process that has imported PyTorch, and to end it.
constexpr double kWorkerStart = 0.025;

double parse_pause(const std::string& text) {
  const double seconds = text == "0" ? 0 : base::parse_duration(text).count();
  if (seconds > 600) throw base::UsageError(fmt::format("'{}' is over the limit of 10m", text));
  return seconds;
}

double parse_work(const std::string& text) {
  const double work = base::parse_amount(text);
  if (work < 0.01 || work > 100) throw base::UsageError(fmt::format("'{}' is not from 0.01 to 100", text));
  return work;
}

PerRank parse_per_rank(const std::string& text, double (*parse)(const std::string&), PerRank values) {
  for (const std::string& item : base::split(text, ',')) {
    const std::size_t at = item.find('@');
    const double value = parse(std::string(base::trim(item.substr(0, at))));
    if (at == std::string::npos) {
      values.usual = value;
      continue;
    }
    const std::string ranks = item.substr(at + 1);
    const std::size_t dash = ranks.find('-');
    const std::int64_t first = base::parse_integer(ranks.substr(0, dash), 0, 100'000'000);
    values.own.push_back({value, first, base::parse_integer(ranks.substr(dash + 1), first, 100'000'000)});
  }
  return values;
}

}  // namespace

double PerRank::of(std::int64_t rank) const {
  const auto found =
      std::ranges::find_if(own, [&](const Own& one) { return one.first <= rank && rank <= one.last; });
  return found != own.end() ? found->value : usual;
}

std::string PerRank::text(std::string (*format)(double)) const {
  std::string text = format(usual);
  for (const Own& one : own)
    text += fmt::format(",{}@{}{}", format(one.value), one.first,
                        one.last > one.first ? fmt::format("-{}", one.last) : "");
  return text;
}

options::OptionGroup loop_options() {
  return {
      "A PyTorch job's loader and loop",
      {{"workers", "N",
        "A DataLoader with num_workers=N, in place of the read and prep threads; 0 too. The other options here "
        "need it"},
       {"persistent-workers", "on|off", "Whether they outlast an epoch (default off)"},
       {"epoch-steps", "N", "Steps in an epoch; 0 if none ends (default: as the data set has)"},
       {"epoch-cpu", "DURATION", "CPU time to restart the workers (default 25ms for each)"},
       {"epoch-pause", "DURATION", "A further wait at that restart (default 0)"},
       {"handover", "DURATION", "The loop's time to take a batch from a worker (default 2ms)"},
       {"runs-ahead", "on|off",
        "Whether the loop takes the next batch while the GPU computes. One that calls loss.item() does not "
        "(default off)"},
       {"cached-share", "FRACTION", "The share of the samples that the page cache holds (default 0)"},
       {"sample-cpu", "DURATION[,DURATION@RANKS]",
        "A sample's least CPU time, with its read and prep. Some ranks may have their own, as in 3ms,9ms@4-7"},
       {"sample-wait", "DURATION[,DURATION@RANKS]",
        "A sample's wait for something other than storage or a CPU"},
       {"cpu-pace", "NUMBER",
        "The pace of the CPU that those CPU times are for, as watch records it (default: this one's)"},
       {"step-cpu", "DURATION", "The training process's CPU time beside a step's compute (default 0)"},
       {"host-time", "DURATION[,DURATION@RANKS]",
        "The GPU's wait for the loop's own code in each step (default 0)"},
       {"unseen-time", "DURATION", "A wait in each step that has no known cause (default 0)"},
       {"batch-work", "FACTOR[,FACTOR@RANKS]", "A rank's compute over the step time (default 1)"},
       {"uneven-work", "FRACTION", "By up to how much a rank's compute varies from step to step (default 0)"}}};
}

std::optional<Loop> read_loop(const options::Settings& settings, record::Attributes& stored) {
  const auto workers = settings.integer("workers", 0, kMostWorkers);
  for (const options::Option& option : loop_options().options) {
    if (!workers && settings.has(option.name))
      throw base::UsageError(settings.all().at(option.name).origin + " needs --workers");
  }
  if (!workers) return std::nullopt;

  const auto pause = [&](const char* name, double otherwise) {
    return settings.parsed(name, parse_pause).value_or(otherwise);
  };
  const auto per_rank = [&](const char* name, double (*parse)(const std::string&), double otherwise) {
    return settings
        .parsed(name, [&](const std::string& text) { return parse_per_rank(text, parse, {otherwise}); })
        .value_or(PerRank{otherwise});
  };
  Loop loop{.workers = static_cast<int>(*workers),
            .persistent_workers = *workers > 0 && settings.flag("persistent-workers").value_or(false),
            .epoch_steps = settings.integer("epoch-steps", 0, 1'000'000'000'000),
            .epoch_cpu = pause("epoch-cpu", kWorkerStart * static_cast<double>(*workers)),
            .epoch_pause = pause("epoch-pause", 0),
            .handover = pause("handover", attribution::threshold::kNewHandover),
            .runs_ahead = settings.flag("runs-ahead").value_or(false),
            .cached_share = settings.parsed("cached-share", base::parse_fraction).value_or(0),
            .sample_cpu = per_rank("sample-cpu", parse_pause, 0),
            .sample_wait = per_rank("sample-wait", parse_pause, 0),
            .cpu_pace = settings.parsed("cpu-pace", base::parse_amount),
            .step_cpu = pause("step-cpu", 0),
            .host_time = per_rank("host-time", parse_pause, 0),
            .unseen_time = pause("unseen-time", 0),
            .batch_work = per_rank("batch-work", parse_work, 1),
            .uneven_work = settings.parsed("uneven-work", base::parse_fraction).value_or(0)};
  if (loop.workers == 0) loop.handover = loop.epoch_cpu = 0;
  if (loop.persistent_workers) loop.epoch_cpu = loop.epoch_pause = 0;

  stored.insert({{"num_workers", *workers},
                 {"persistent_workers", record::whole(loop.persistent_workers)},
                 {"epoch_cpu_seconds", loop.epoch_cpu},
                 {"epoch_pause_seconds", loop.epoch_pause},
                 {"cached_share", loop.cached_share}});
  if (loop.sample_cpu.usual > 0) stored["sample_cpu_seconds"] = loop.sample_cpu.usual;
  return loop;
}

}  // namespace stallmap::workload
