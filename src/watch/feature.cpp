#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "session/summary_output.hpp"
#include "watch/hangs/alarm.hpp"
#include "watch/join.hpp"
#include "watch/judge.hpp"
#include "watch/publisher.hpp"
#include "watch/watch.hpp"
#include "watch/workplace.hpp"

namespace stallmap::watch {
namespace {

using base::Seconds;

constexpr Seconds kUsualPause(0.2);
constexpr Seconds kShortPause(0.02);
constexpr Seconds kNodePeriod(0.5);
/// Reading the node takes at most this share of one core.
constexpr double kNodeShare = 0.002;
/// For the last join of a large job, beyond the wait for its parts.
constexpr Seconds kLastJoin(60);

/// Updates fall on whole multiples of their period by the wall clock, so that all parts hold the same steps. A
/// young job's come sooner, and a large one's later, since each is a file in a shared folder.
std::int64_t update_number(const options::Settings& settings, Seconds age, int tasks) {
  const double usual = (age < Seconds(30) ? 2 : age < Seconds(300) ? 10 : 60) * std::ceil(tasks / 512.0);
  const double period =
      settings.duration("every").value_or(Seconds(tasks > 64 ? std::max(usual, 10.0) : usual)).count();
  const double now = Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
  return std::llround(1000 * period * std::floor(now / period));
}

/// Reads the connections' queues meanwhile. Returns whether a signal cut it short.
bool rest(Seconds time, FlowLog& flows, JobLink& link) {
  for (const base::TimePoint end = base::now() + time;;) {
    const bool signalled = link.sleep(flows.pause(end - base::now()));
    flows.glance();
    if (signalled || link.ended() || base::now() >= end) return signalled;
  }
}

void sample(const session::Features& features, const options::Settings& settings, Collector collector,
            Alarm alarm, JobLink& link) {
  Publisher publisher(features, settings);
  base::TimePoint first_step = base::now();
  base::TimePoint next_node = base::now();
  std::int64_t last_update = 0;
  for (Seconds pause = kUsualPause; !link.ended();) {
    const bool signalled = rest(pause, collector.flows(), link);
    if (!collector.has_steps()) first_step = base::now();
    const bool fast = collector.read_steps() > static_cast<std::int64_t>(Channel::kStepCapacity / 64);
    pause =
        fast || (collector.has_steps() && base::now() < first_step + kUsualPause) ? kShortPause : kUsualPause;
    while (!collector.admit()) {
      publisher.end_attempt(collector);
      collector.begin_again();
    }
    if (link.ended()) break;
    alarm.check(collector, publisher, link);
    if (base::now() >= next_node) {
      const base::Stopwatch cost;
      collector.sample_node();
      next_node = base::now() + std::max(kNodePeriod, cost.cpu() / kNodeShare);
    }
    // The first part is written at once, so that the host of a node that then dies is known.
    const std::int64_t update =
        !collector.settled() ? 0 : update_number(settings, base::now() - first_step, collector.launch().tasks);
    if (std::exchange(last_update, update) < update || signalled)
      publisher.update(collector, signalled || settings.has("every"));
  }
  alarm.conclude(collector, link);
  publisher.finish(collector, link);
}

base::ExitStatus watch(const session::Features& features, const options::Settings& settings) {
  if (session::json_takes_stdout(settings))
    throw base::UsageError(
        "standard output is the job's, so give --json a file, or run stallmap report FILE --json - afterwards");
  static_cast<void>(settings.duration("every"));
  const Alarm alarm(settings);
  const Seconds patience = last_wait(settings) + kLastJoin;
  const std::vector<std::string> command = base::split(settings.text("COMMAND").value(), '\0');
  std::string workplace;
  try {
    workplace = make_workplace(settings.text("scratch"));
  } catch (const base::Error& error) {
    say(std::string(error.what()) + ". The job runs unwatched.");
    run_unwatched(command);
  }
  run_wrapped(
      command, workplace,
      [&](JobLink& link) { sample(features, settings, Collector(workplace, command), alarm, link); }, patience);
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup options{
      "Options",
      {{"output", "FILE.h5",
        "Write the results to this HDF5 file, in a folder that all nodes share. Default: "
        "stallmap-watch-JOB.STEP.h5 under a launcher, or else a name with the date."},
       {"json", "FILE",
        "Also write the summary as JSON to this file when the job ends. It cannot be -, since standard output "
        "is the job's."},
       {"replace", "",
        "Replace output files that exist. Without it, the results take another name, such as FILE-2.h5."},
       {"force", "", "Do what --replace does."},
       {"every", "DURATION",
        "Bring the results file up to date this often. Default: 2s at first, 10s after half a minute, and 1m "
        "after five minutes; less often in large jobs."},
       {"timeout", "DURATION",
        "When the job ends, wait this long for the other nodes' last results. Default 20s."},
       {"hang-after", "DURATION|never",
        "Report a hang, and name the rank that the job waits for, once no rank has made progress for this "
        "long. At least 4s. Default: 5m, or half the job's own time-out if that is less."},
       {"end-on-hang", "",
        "End the job when a hang is reported, with SIGTERM and 10s later SIGKILL. Default: leave it running."},
       {"scratch", "DIR",
        "Keep the recorder's files, a few MB for each rank, in this folder on the node. The job's container "
        "must see it too. Default: /dev/shm, or else $TMPDIR or /tmp."}}};
  return {
      .command =
          {.name = "watch",
           .summary = "Run your own PyTorch job, unchanged, and find what stalls it and what a fix would gain",
           .operands = {},
           .examples = {"srun stallmap watch -- python train.py",
                        "srun --ntasks-per-node 1 stallmap watch -- torchrun --nproc-per-node 8 train.py"},
           .groups = {options},
           .runs_a_command = true,
           .notes = {"COMMAND is how you start the job on one node. Its input, output and exit status stay its",
                     "own, and the summary goes to standard error when it ends."}},
      .offline = watch,
      .on_each_node = true,
      .bring_up_to_date = bring_up_to_date,
      .judge = diagnose,
      .evidence = evidence_of,
      .printer = {watch_text, add_json},
      .add_figures = add_figures,
      .add_reference = add_reference};
}

}  // namespace stallmap::watch
