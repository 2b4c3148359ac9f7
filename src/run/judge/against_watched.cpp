#include "run/judge/against_watched.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <utility>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "record/lead.hpp"
#include "run/judge/thresholds.hpp"
#include "workload/judge.hpp"

namespace stallmap::run {
namespace {

struct Fault {
  const char* whose;
  std::string why;
  bool sure = true;
};

bool lacks_its_data(const record::Attributes& settings) {
  return workload::assumed_values(settings).contains("data");
}

std::string limiter_in_words(const std::string& limiter) {
  const bool counted = limiter == "host" || limiter == "loader" || limiter == "network";
  return (counted ? "the " : "") + record::cause_in_words(limiter);
}

/// Whose fault the stall is comes first, since the run is made to find that out.
void lead_with_fault(const Fault& fault, const WatchedRow& watched, record::Verdict& verdict) {
  const std::string whose = fault.whose;
  if (whose == "none" || !verdict.limit.limiter || watched.limiter == "inconclusive") return;
  const std::string claim =
      whose == "hardware" ? "Hardware is at fault."
      : whose == "unknown"
          ? "Who is at fault is unclear."
          : fmt::format("The job is {}at fault{}.", fault.sure ? "" : "likely ",
                        watched.limiter == name_of(verdict.limit) ? "" : " for the watched stall");
  if (whose == "unknown" && watched.limiter != name_of(verdict.limit)) return;
  if (base::word_count(claim) + base::word_count(verdict.text) <= record::kMostAnswerWords) {
    verdict.text = whose == "unknown" ? verdict.text + " " + claim : claim + " " + verdict.text;
  } else if (whose != "unknown") {
    verdict.detail = base::trim(std::exchange(verdict.text, claim) + " " + verdict.detail);
  }
}

class Comparison {
 public:
  Comparison(const RunEvidence& run, const record::Diagnosis& diagnosis, const WatchedRow& watched)
      : run_(&run), verdict_(&diagnosis.verdict.value()), here_(&verdict_->limit), watched_(&watched) {}

  [[nodiscard]] Fault fault() const {
    const std::string& limiter = watched_->limiter;
    if (limiter == "inconclusive" || !here_->limiter) return {"unknown", ""};
    if (limiter == "gpu" && watched_->hosts.empty()) return {"none", "The job had no stall."};
    if (limiter == "host")
      return {"job", "The job is at fault: its GPUs wait for its own code, on any hardware."};
    if (limiter == "imbalance")
      return {"job", "The job is at fault: its ranks' work is uneven, on any hardware."};
    if (!setting("watched_cure").empty())
      return {"job", fmt::format("The job is at fault: a change of {} would end most of its stall.",
                                 setting("watched_cure"))};
    if (setting("watched_property") == "restarts")
      return {"job", "The job is at fault: it starts its workers anew for each epoch."};
    if (limiter == "loader")
      return {"unknown", "What its loader waits for was not seen, so no hardware here stands for it."};
    if (limiter == "checkpoint")
      return {"job",
              "The job is at fault: it stops for its checkpoints, which it could write in the background."};
    if (!setting("watched_overrides").empty())
      return {"unknown", "Options changed the work, so this run cannot say whether the hardware is at fault."};
    if (limiter == "storage" && lacks_its_data(run_->record->settings)) return {"unknown", ""};
    if (limiter == "gpu" && run_->emulated)
      return {"unknown", "No GPU ran here, so its slow compute was not tested."};
    return watched_->same_nodes == 1 ? on_its_nodes() : on_other_nodes();
  }

 private:
  [[nodiscard]] std::string setting(const char* name) const {
    return record::text_of(run_->record->settings, name);
  }

  [[nodiscard]] bool has_more_prep() const {
    const auto rows = record::stored_rows<LoopRow>(*run_->record, run_probe::kPipeline, "loop");
    return watched_->limiter == "cpu" && !here_->ranks.empty() &&
           std::ranges::all_of(rows, [&](const LoopRow& row) {
             return row.prep_work > run_threshold::kSlowHost ||
                    !std::ranges::binary_search(here_->ranks, row.rank);
           });
  }

  [[nodiscard]] Fault on_its_nodes() const {
    if (has_more_prep()) return more_prep();
    const bool same_place =
        watched_->limiter == name_of(*here_) && watched_->hosts == base::host_list(here_->hosts);
    if (same_place && watched_->limiter == "cpu") {
      if (verdict_->property == "other_work" || setting("watched_property") == "other_work")
        return {"unknown", "Other work takes these CPUs, so run both again on nodes of their own."};
      // The job's own CPU time is spent again, so only a difference between hosts tells against the hardware.
      if (watched_->reproduced == 1 && (here_->hosts.empty() || here_->hosts.size() == run_->nodes.size()))
        return {"unknown",
                "Its prep takes more CPU time than these nodes give it. This run spends the same time, so it "
                "cannot say whether that code could be cheaper."};
    }
    if (watched_->reproduced == 1)
      return {
          "hardware",
          "The hardware is at fault: the same work, with none of the job's code, stalls in the same place."};
    return {"unknown", fmt::format("The same work {}. Either the nodes or their load have changed, or the job "
                                   "does something that this run does not.",
                                   same_place ? "stalls in the same place, but at another rate"
                                              : "does not stall as it did")};
  }

  [[nodiscard]] Fault on_other_nodes() const {
    if (has_more_prep()) return more_prep();
    if (name_of(*here_) == watched_->limiter && here_->hosts.empty() && watched_->hosts.empty())
      return {
          "unknown",
          fmt::format("These nodes are short of the same thing, so the job needs more {} than either set has.",
                      watched_->limiter)};
    return {
        "unknown",
        fmt::format(
            "These nodes do not have that stall. To see whether its own nodes are at fault, run this on {}.",
            watched_->nodes)};
  }

  [[nodiscard]] Fault more_prep() const {
    return {"job",
            fmt::format("The job is likely at fault: it spent more CPU time on each sample of {}, on a "
                        "CPU that does arithmetic as fast as the others.",
                        base::rank_list(here_->ranks)),
            false};
  }

  const RunEvidence* run_;
  const record::Verdict* verdict_;
  const record::Limit* here_;
  const WatchedRow* watched_;
};

}  // namespace

void set_against_watched(const RunEvidence& run, record::Diagnosis& diagnosis) {
  const record::Attributes& settings = run.record->settings;
  diagnosis.tables["watched"] = record::to_table(std::vector<WatchedRow>{});
  diagnosis.single_rows.insert("watched");
  if (!settings.contains("watched_file") || !diagnosis.verdict) return;

  std::vector<std::string> nodes;
  for (const record::NodeRow& node : run.nodes) nodes.push_back(node.host);
  const record::Limit& here = diagnosis.verdict->limit;
  WatchedRow row{.file = record::text_of(settings, "watched_file"),
                 .nodes = record::text_of(settings, "watched_nodes"),
                 .samples_per_s = record::number_of(settings, "watched_samples_per_s"),
                 .limiter = record::text_of(settings, "watched_limiter"),
                 .hosts = record::text_of(settings, "watched_hosts")};
  const double change = diagnosis.end_to_end / row.samples_per_s - 1;
  const auto its_ranks = static_cast<std::size_t>(std::fmax(record::number_of(settings, "watched_ranks"), 0));
  const auto with = [&](std::size_t ranks) {
    return its_ranks == run.ranks.size() ? "" : " with " + base::counted(ranks, "rank");
  };
  row.same_nodes = record::whole(row.nodes == base::host_list(nodes) && its_ranks == run.ranks.size());
  row.reproduced = record::whole(std::abs(change) <= attribution::threshold::kReproduced &&
                                 row.limiter == name_of(here) && row.hosts == base::host_list(here.hosts));

  const Fault fault = Comparison(run, diagnosis, row).fault();
  row.at_fault = fault.whose;
  row.text = fmt::format("The watched job made {} samples/s{}{}", base::format_number(row.samples_per_s),
                         row.same_nodes == 1 ? " on these nodes"
                         : row.nodes.empty() ? ""
                                             : " on " + row.nodes,
                         with(its_ranks));
  if (row.limiter != "inconclusive" && row.at_fault != "none")
    row.text += fmt::format(", limited by {}{}", limiter_in_words(row.limiter),
                            row.hosts.empty() ? "" : " on " + row.hosts);
  if (here.limiter) {
    row.text += fmt::format(
        ". Here{} it would make {}{} ({:+}%)",
        record::text_of(settings, "watched_overrides").empty() ? "" : ", with your options,",
        base::format_number(diagnosis.end_to_end), with(run.ranks.size()), std::lround(100 * change));
  }
  row.text += fault.why.empty() ? "." : ". " + fault.why;
  if (lacks_its_data(settings))
    row.text +=
        " The job's data folder was not seen, so this run read synthetic samples; give --data to test its "
        "storage.";
  lead_with_fault(fault, row, *diagnosis.verdict);
  if (const std::string cure = record::text_of(settings, "watched_cure"); !cure.empty())
    std::stable_partition(diagnosis.remedies.begin(), diagnosis.remedies.end(),
                          [&](const record::Remedy& remedy) { return remedy.setting == cure; });
  // The loader is a plain wait here, so advice on it would be about the stand-in.
  if (record::text_of(settings, "watched_property") == "traced" && here.limiter == record::Resource::loader)
    diagnosis.remedies = {{.cost = "none",
                           .text = "Run stallmap watch on the job, or give this run --data and --prep: a trace "
                                   "does not show what its loader waits for."}};
  diagnosis.tables["watched"] = record::to_table(std::vector{row});
}

}  // namespace stallmap::run
