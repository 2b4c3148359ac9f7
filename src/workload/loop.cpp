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
        "Load data as a PyTorch DataLoader does with num_workers=N, from 0 to 512. Every other option of this "
        "group needs it. Default: separate threads that read and preprocess, as in DALI."},
       {"persistent-workers", "on|off",
        "Choose whether the workers stay alive from one epoch to the next. Default off."},
       {"epoch-steps", "N",
        "End an epoch after this many steps, or never with 0. Default: as many as the data set gives."},
       {"epoch-cpu", "DURATION",
        "Spend this much CPU time on restarting the workers at each epoch. Default: 25ms for each worker."},
       {"epoch-pause", "DURATION", "Also wait this long when the workers restart at each epoch. Default 0."},
       {"handover", "DURATION",
        "Make the training loop take this long to get a batch from a worker. Default 2ms."},
       {"runs-ahead", "on|off",
        "Choose whether the loop takes the next batch while the GPU still computes. A loop that calls "
        "loss.item() does not. Default off."},
       {"cached-share", "FRACTION", "Serve this share of the samples from the page cache. Default 0."},
       {"sample-cpu", "DURATION[,DURATION@RANKS]",
        "Spend at least this much CPU time on each sample, with its read and its prep. Some ranks may have "
        "their own value, as in 3ms,9ms@4-7. Default 0."},
       {"sample-wait", "DURATION[,DURATION@RANKS]",
        "Make each sample wait this long for something other than storage or a CPU, such as a server. Default "
        "0."},
       {"cpu-pace", "NUMBER",
        "Give the speed of the CPU that the CPU times were taken on, as watch records it. They are scaled if "
        "this CPU differs by over 15%. Default: this CPU's speed."},
       {"step-cpu", "DURATION",
        "Make the training process use this much CPU time while the GPU computes a step. Default 0."},
       {"host-time", "DURATION[,DURATION@RANKS]",
        "Make the GPU wait this long for the training loop's own code in each step. Default 0."},
       {"unseen-time", "DURATION",
        "Add a wait of this length to each step, and charge it to no cause. Default 0."},
       {"batch-work", "FACTOR[,FACTOR@RANKS]",
        "Make a rank compute for this many times the step time, as in 1,1.3@0-3. Default 1."},
       {"uneven-work", "FRACTION",
        "Vary each rank's compute from step to step by up to this share. Default 0."}}};
}

std::optional<Loop> read_loop(const options::Settings& settings, record::Attributes& stored) {
  const auto workers = settings.integer("workers", 0, kMostWorkers);
  for (const options::Option& option : loop_options().options) {
    if (!workers && settings.has(option.name))
      throw base::UsageError(options::needs(settings.all().at(option.name), "workers"));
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
