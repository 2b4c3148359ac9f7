#include <fmt/format.h>

#include <algorithm>

#include "attribution/rows.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "collectives/transport/judge.hpp"
#include "hang/judge.hpp"
#include "output/json.hpp"
#include "output/layout.hpp"
#include "record/inventory_rows.hpp"
#include "watch/judge.hpp"
#include "watch/rows.hpp"
#include "workload/judge.hpp"

namespace stallmap::watch {
namespace {

using record::Resource;

std::string range_text(double low, double high) {
  return fmt::format("{} to {}", base::format_number(low), base::format_number(high));
}

std::string share_table(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  if (!diagnosis.time_share) return "";
  const record::TimeShare& share = *diagnosis.time_share;
  const bool on_gpus = record::text_of(record.settings, "device") == "cuda";
  const std::array labels{
      "storage",     "CPU prep and waits", "network",     on_gpus ? "a slower GPU" : "slower compute",
      "checkpoints", "training process",   "uneven work", "loader, cause unseen"};
  std::vector<std::vector<std::string>> rows{
      {"", "share", "of a step", diagnosis.what_if.empty() ? "" : "samples/s if twice as fast"}};
  const auto add = [&](const char* label, double part, std::optional<Resource> doubled) {
    const auto marks = part > 0 && part <= 1 ? static_cast<std::size_t>(std::lround(part * 20)) : 0;
    rows.push_back({label, base::format_percent(part), std::string(marks, '#')});
    for (const record::WhatIf& row : diagnosis.what_if) {
      if (row.resource == doubled)
        rows.back().push_back(
            fmt::format("{} ({})", base::format_number(row.samples_per_s), range_text(row.low, row.high)));
    }
  };
  constexpr double kShown = 0.005;
  add("compute", share.busy, Resource::gpu);
  for (const Resource cause : record::kCauses) {
    // Of a trace, the loader's row holds these.
    const bool always =
        record.settings.contains("sampled") ? cause == Resource::network : cause < Resource::gpu;
    if (share.stall[cause] >= kShown || always) {
      add(labels.at(static_cast<std::size_t>(cause)), share.stall[cause],
          cause == Resource::gpu || share.stall[cause] < kShown ? std::nullopt : std::optional(cause));
    }
  }
  if (share.unseen >= kShown) add("unseen", share.unseen, std::nullopt);
  return output::columns(rows, "<><<") + "\n";
}

std::string time_text(double seconds) {
  return base::format_duration(base::Seconds(seconds));
}

std::string apart_line(const record::Diagnosis& diagnosis) {
  std::vector<std::string> parts;
  for (const ApartRow& row : record::rows_of<ApartRow>(diagnosis, "apart")) {
    if (row.seconds > 0 && row.part != "training" && row.part != "checkpoint")
      parts.push_back(fmt::format("{} {} ({})", row.part == "warm_up" ? "start and warm-up" : row.part,
                                  time_text(row.seconds), base::format_percent(row.share)));
  }
  return parts.empty()
             ? ""
             : "Time outside the training steps, with its share of the run: " + base::join(parts, ", ") + ".\n";
}

std::string job_line(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const auto number = [&](const char* name) { return record::number_of(record.settings, name); };
  std::vector<std::string> parts;
  for (const JudgedRow& row : record::rows_of<JudgedRow>(diagnosis, "judged"))
    parts.push_back(
        fmt::format("Steps {} to {}, of {} each", row.first_step, row.last_step, time_text(row.step_seconds)));
  if (parts.empty())
    return std::isnan(diagnosis.end_to_end) ? "" : base::format_number(diagnosis.end_to_end) + " samples/s.\n";
  if (const auto split = record::rows_of<attribution::ParallelismRow>(diagnosis, "parallelism");
      !split.empty()) {
    parts.push_back(fmt::format("{} for each copy of the model, which has {} on {} each",
                                base::counted(split[0].samples, "sample"),
                                base::counted(static_cast<std::size_t>(split[0].stages), "stage"),
                                base::counted(static_cast<std::size_t>(split[0].tensor_ranks), "rank")));
  } else if (number("batch_size") > 0) {
    parts.push_back(base::counted(number("batch_size"), "sample") + " for each rank");
  }
  if (number("num_workers") >= 0) parts.push_back(fmt::format("num_workers={}", number("num_workers")));
  if (number("sample_cpu_seconds") > 0) {
    parts.push_back(fmt::format(
        "a sample takes {} of CPU{}", time_text(number("sample_cpu_seconds")),
        number("sample_bytes") > 0 ? " and " + base::format_size(number("sample_bytes")) + " of reads" : ""));
  }
  if (const std::string data = record::text_of(record.settings, "data"); !data.empty())
    parts.push_back("data in " + data);
  return base::join(parts, ", ") + ".\n";
}

/// What the culprits' nodes were doing, or the only node.
std::string node_lines(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  constexpr std::size_t kMostHosts = 3;
  std::vector<std::string> hosts = diagnosis.verdict.value_or(record::Verdict{}).limit.hosts;
  if (record.nodes.rows() == 1) hosts = {record.nodes.text_at("host", 0)};
  hosts.resize(std::min(hosts.size(), kMostHosts));
  const auto samples = record::stored_rows<NodeSampleRow>(record, kJobProbe, "node_samples");
  const auto trouble = record::stored_rows<PortTroubleRow>(record, kJobProbe, "port_trouble");
  std::string text;
  for (const record::NodeRow& node : record::from_table<record::NodeRow>(record.nodes)) {
    if (std::ranges::count(hosts, node.host) == 0) continue;
    std::vector<NodeSampleRow> own;
    std::ranges::copy_if(samples, std::back_inserter(own),
                         [&](const NodeSampleRow& row) { return row.host == node.host; });
    if (own.empty()) continue;
    const auto usual = [&](double NodeSampleRow::*reading) {
      return base::low_median(base::each(own, reading));
    };
    text += fmt::format(
        "On {}, {:.1f} of {} were busy and {:.1f} waited for a disk, with {} of memory to spare", node.host,
        usual(&NodeSampleRow::busy_cpus), base::counted(node.cpus, "CPU"),
        usual(&NodeSampleRow::cpus_waiting_for_io), base::format_size(usual(&NodeSampleRow::available_bytes)));
    for (const PortTroubleRow& row : trouble) {
      if (row.host == node.host && record.nodes.rows() > 1)
        text += fmt::format("; {} of {} rose by {}", row.counter, row.port, row.increase);
    }
    text += ".\n";
  }
  return text;
}

}  // namespace

std::string watch_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  std::string lead = output::lead_text(diagnosis);
  if (!diagnosis.headline.empty())
    lead += fmt::format("{}\nUntil then: {}\n", hang::stacks_text(diagnosis),
                        diagnosis.verdict.value_or(record::Verdict{}).text);
  if (record.ranks.rows() == 0) return lead;
  const std::string running =
      record.status == record::run_status::kRunning ? "The job is still running, or was killed.\n" : "";
  return fmt::format("{}\n{}{}{}{}{}{}{}", lead, share_table(record, diagnosis),
                     output::remedies_text(diagnosis), job_line(record, diagnosis), apart_line(diagnosis),
                     node_lines(record, diagnosis), transport::transport_text(diagnosis), running);
}

void add_json(output::Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  workload::add_workload_keys(summary, record, diagnosis);
  for (const char* name : {"prefetch_factor", "pin_memory"})
    summary["workload"][name] = output::attribute(record.settings, name);
  for (const auto& row : record::rows_of<attribution::ParallelismRow>(diagnosis, "parallelism"))
    summary["workload"]["batch_size"] = row.samples / static_cast<double>(row.stages * row.tensor_ranks);
  output::add_verdict_keys(summary, record, diagnosis);
}

}  // namespace stallmap::watch
