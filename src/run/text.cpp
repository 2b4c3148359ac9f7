#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "output/json.hpp"
#include "output/layout.hpp"
#include "record/lead.hpp"
#include "run/judge.hpp"
#include "run/rows.hpp"
#include "workload/judge.hpp"

namespace stallmap::run {
namespace {

using record::Resource;
using Row = std::vector<std::string>;

std::string rate_cell(base::SamplesPerSecond rate) {
  return std::isnan(rate) ? "-" : base::format_number(rate);
}

std::string share_cell(const std::string& name, std::size_t width, double share) {
  const std::size_t marks = share > 0 && share <= 1 ? static_cast<std::size_t>(std::lround(share * 20)) : 0;
  return fmt::format("  {:<{}} {:>4}  {}", name, width, base::format_percent(share), std::string(marks, '#'));
}

/// The stalls that no stage has, by name.
std::vector<std::pair<std::string, double>> other_stalls(const record::Diagnosis& diagnosis) {
  constexpr double kShown = 0.005;
  std::vector<std::pair<std::string, double>> stalls;
  for (const Resource cause : record::kCauses) {
    if (!is_hardware(cause) && diagnosis.time_share && diagnosis.time_share->stall[cause] >= kShown)
      stalls.emplace_back(record::cause_in_words(name_of(cause)), diagnosis.time_share->stall[cause]);
  }
  return stalls;
}

std::string stage_table(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const bool input = record::number_of(record.settings, "gpu_rate_is_input") == 1;
  const auto& share = diagnosis.time_share;
  const auto others = other_stalls(diagnosis);
  std::size_t width = name_of(Resource::storage).size();
  for (const auto& other : others) width = std::max(width, other.first.size());
  std::vector<Row> rows{{"each stage alone", "samples/s", "", share ? "  share of a step" : "",
                         diagnosis.what_if.empty() ? "" : "samples/s if twice as fast"}};
  for (const auto& [resource, label] :
       {std::pair(Resource::storage, "fetch from storage"),
        {Resource::cpu, "prep on the CPUs"},
        {Resource::gpu, input ? "GPU step (assumed)" : "GPU step"},
        {Resource::network, record.settings.contains("collectives") ? "collectives" : "all-reduce"}}) {
    const record::StageRate& rate = diagnosis.alone[resource];
    Row row{label, (rate.at_least ? ">= " : "") + rate_cell(rate.samples_per_s), ""};
    if (!rate.slowest_host.empty()) {
      rows.front()[2] = "slowest node";
      row[2] =
          fmt::format("{} ({} of the median)", rate.slowest_host, base::format_ratio(rate.slowest_to_median));
    }
    if (share) row.push_back(share_cell(name_of(resource), width, share->stall[resource]));
    for (const record::WhatIf& what_if : diagnosis.what_if) {
      if (what_if.resource != resource) continue;
      row.push_back(fmt::format("{} ({} to {})", rate_cell(what_if.samples_per_s), rate_cell(what_if.low),
                                rate_cell(what_if.high)));
    }
    rows.push_back(row);
  }
  for (const auto& [name, part] : others) rows.push_back({"", "", "", share_cell(name, width, part)});
  rows.push_back({"all together", rate_cell(diagnosis.end_to_end), ""});
  if (share) rows.back().push_back(share_cell("busy", width, share->busy));
  return output::columns(rows, "<><<<");
}

std::string method_line(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const auto number = [&](const char* name) { return record::number_of(record.settings, name); };
  std::vector<std::string> parts{fmt::format("Batches of {}", number("batch_size"))};
  if (!diagnosis.read_method.empty()) {
    const bool evicted = diagnosis.read_method == "evict";
    parts.push_back(fmt::format("{} reads of {} samples", evicted ? "evicted" : diagnosis.read_method,
                                base::format_size(number("sample_bytes"))));
  }
  if (number("cached_share") > 0)
    parts.push_back(base::format_percent(number("cached_share")) + " of them cached");
  if (number("num_workers") >= 0) {
    parts.push_back(fmt::format(
        "{} with num_workers={}",
        number("sample_cpu_seconds") > 0
            ? base::format_duration(base::Seconds(number("sample_cpu_seconds"))) + " of CPU for a sample"
            : fmt::format("prep '{}'", record::text_of(record.settings, "prep")),
        number("num_workers")));
  } else if (number("prep_threads") >= 1) {
    parts.push_back(fmt::format("prep '{}' on {}", record::text_of(record.settings, "prep"),
                                base::counted(static_cast<std::size_t>(number("prep_threads")), "thread")));
  }
  if (const auto* network = record.find_probe(run_probe::kNetwork);
      network != nullptr && !network->backend.empty()) {
    parts.push_back(fmt::format("{} over {}",
                                record.settings.contains("collectives")
                                    ? "the workload's collectives"
                                    : base::format_size(number("gradient_bytes")) + " all-reduced",
                                network->backend == "mpi" ? "MPI" : "NCCL"));
  }
  std::string text = base::join(parts, ", ") + ".\n";
  if (number("read_threads") >= 1 && !(number("num_workers") >= 0)) {
    text += fmt::format(
        "The loader is assumed to read ahead of prep on {}, as DALI and tf.data do. For PyTorch's DataLoader, "
        "give --workers.\n",
        base::counted(static_cast<std::size_t>(number("read_threads")), "thread"));
  }
  if (number("num_workers") >= 0 && !record.settings.contains("watched_file") &&
      !record.settings.contains("observed_samples_per_s"))
    text +=
        "Stalls in your job's own code were not tested. Check with --observed-rate, or use stallmap watch.\n";
  for (const UtilisationRow& row : record::rows_of<UtilisationRow>(diagnosis, "accelerator_utilisation")) {
    text += fmt::format(
        "Accelerator utilisation, as MLPerf Storage counts it{}: {:.1f}%{}.\n",
        record.settings.contains("checkpoint_bytes") ? " (without the checkpoints)" : "", 100 * row.fraction,
        std::isnan(row.required) ? ""
                                 : fmt::format(", {} the {} that the workload asks for",
                                               row.fraction >= row.required ? "which meets" : "short of",
                                               base::format_percent(row.required)));
  }
  return text;
}

}  // namespace

std::string run_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  std::string lead = output::lead_text(diagnosis);
  for (const WatchedRow& row : record::rows_of<WatchedRow>(diagnosis, "watched")) lead += row.text + "\n";
  if (const std::string file = record::text_of(record.settings, "workload_written"); !file.empty())
    lead += "The workload was written to " + file + ".\n";
  return fmt::format("{}\n{}\n{}{}", lead, stage_table(record, diagnosis), output::remedies_text(diagnosis),
                     method_line(record, diagnosis));
}

void add_json(output::Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  workload::add_workload_keys(summary, record, diagnosis);
  summary["workload"]["loader"] = record.settings.contains("num_workers") ? "workers" : "threads";
  output::add_verdict_keys(summary, record, diagnosis);
}

}  // namespace stallmap::run
