#include <functional>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "record/hdf5.hpp"
#include "record/schema.hpp"

namespace stallmap::record {
namespace {

/// Builds a table from a list of anything, a column at a time.
template <class Item>
class Columns {
 public:
  Columns(const char* description, std::vector<Item> items)
      : table_{description, {}}, items_(std::move(items)) {}

  template <class Get>
  Columns& add(const char* name, const char* units, const char* description, const Get& get) {
    std::vector<std::decay_t<std::invoke_result_t<Get, const Item&>>> values;
    values.reserve(items_.size());
    for (const Item& item : items_) values.push_back(std::invoke(get, item));
    table_.columns.push_back({name, units, description, std::move(values)});
    return *this;
  }
  [[nodiscard]] const Table& table() const { return table_; }

 private:
  Table table_;
  std::vector<Item> items_;
};

template <class Item>
std::string hosts_of(const Item& item) {
  return base::join(item.hosts, ",");
}

Table rates(const Diagnosis& diagnosis) {
  using Rate = std::pair<std::string, StageRate>;
  std::vector<Rate> rows;
  rows.reserve(kResources.size() + 1);
  for (const Resource resource : kResources) rows.emplace_back(stage_name(resource), diagnosis.alone[resource]);
  rows.emplace_back("end_to_end", StageRate{.samples_per_s = diagnosis.end_to_end});
  return Columns("Each stage's rate alone, and the pipeline's", rows)
      .add("stage", "", "fetch, prep, network, gpu or end_to_end", &Rate::first)
      .add("samples_per_s", "samples/s", "The whole job's rate; NaN if not measured",
           [](const Rate& rate) { return rate.second.samples_per_s; })
      .add("at_least", "", "1 if the stage was held back and could go faster",
           [](const Rate& rate) { return std::int64_t{rate.second.at_least ? 1 : 0}; })
      .add("slowest_host", "", "The slowest host; empty unless one is clearly slower",
           [](const Rate& rate) { return rate.second.slowest_host; })
      .add("slowest_to_median", "ratio", "The slowest node's rate divided by the median node's",
           [](const Rate& rate) { return rate.second.slowest_to_median; })
      .table();
}

Table limits(const Diagnosis& diagnosis) {
  using Row = std::pair<std::string, Limit>;
  std::vector<Row> rows;
  if (const auto& verdict = diagnosis.verdict) {
    rows.emplace_back("verdict", verdict->limit);
    for (const Limit& limit : verdict->also) rows.emplace_back("also", limit);
  }
  if (diagnosis.steady_state) rows.emplace_back("steady_state", diagnosis.steady_state->limit);
  return Columns("What limits the job", rows)
      .add("role", "", "verdict, also, or steady_state for later epochs", &Row::first)
      .add("limiter", "", "A cause, such as storage or gpu, or inconclusive",
           [](const Row& row) { return name_of(row.second); })
      .add("hosts", "", "Culprits, with commas; empty if the nodes are alike",
           [](const Row& row) { return hosts_of(row.second); })
      .add("ranks", "", "Culprits, with commas, where a real job shows them",
           [](const Row& row) { return fmt::format("{}", fmt::join(row.second.ranks, ",")); })
      .table();
}

Table remedies(const Diagnosis& diagnosis) {
  return Columns("What to do, with the free changes first", diagnosis.remedies)
      .add("cost", "", "free, repair, buy or none", &Remedy::cost)
      .add("text", "", "For people; the wording may change", &Remedy::text)
      .add("samples_per_s", "samples/s", "The predicted rate; for a purchase, with twice the resource",
           &Remedy::samples_per_s)
      .add("low", "samples/s", "Lower end of its range", &Remedy::low)
      .add("high", "samples/s", "Upper end of its range", &Remedy::high)
      .add("setting", "", "What to change, such as num_workers", &Remedy::setting)
      .add("value", "", "What to change it to", &Remedy::value)
      .table();
}

Table blame(const Diagnosis& diagnosis) {
  return Columns("Who came to the all-reduce last, and why", diagnosis.blame)
      .add("host", "", "Host name", &Blame::host)
      .add("cause", "", "What made it late, such as storage",
           [](const Blame& row) { return name_of(row.cause); })
      .add("steps", "count", "Steps in which it came last", &Blame::steps)
      .add("seconds_per_step", "s", "The other ranks' extra wait, averaged over all steps",
           &Blame::seconds_per_step)
      .table();
}

Table findings(const Diagnosis& diagnosis) {
  return Columns("What else the run showed", diagnosis.findings)
      .add("kind", "", "The kind of finding, a fixed word for scripts", &Finding::kind)
      .add("severity", "", "info, warn or fail", [](const Finding& row) { return name_of(row.severity); })
      .add("hosts", "", "Culprits, with commas", hosts_of<Finding>)
      .add("device", "", "GPU or NIC, if it concerns one", &Finding::device)
      .add("direction", "", "The direction of a link, if it concerns one", &Finding::direction)
      .add("switch", "", "Switch, if it concerns one", &Finding::switch_name)
      .add("pci_address", "", "The device's PCI address, if it is known", &Finding::pci_address)
      .add("text", "", "For people; the wording may change", &Finding::text)
      .add("part", "",
           "What it is about: node, cpu, memory, gpu, gpu_link, link, path, uplink, network, storage, data, "
           "settings or measurement",
           [](const Finding& row) { return name_of(row.part); })
      .add("scope", "", "How far it reaches: job, host, device, pair, leaf or rail",
           [](const Finding& row) { return name_of(row.scope); })
      .add("ranks", "", "Culprits, with commas",
           [](const Finding& row) { return fmt::format("{}", fmt::join(row.ranks, ",")); })
      .table();
}

Table finding_figures(const Diagnosis& diagnosis) {
  struct Row {
    std::int64_t finding;
    std::string name;
    double value;
  };
  std::vector<Row> rows;
  for (std::size_t at = 0; at < diagnosis.findings.size(); ++at) {
    for (const auto& [name, value] : diagnosis.findings[at].figures)
      rows.push_back({.finding = whole(at), .name = name, .value = value});
  }
  return Columns("The numbers behind the findings", rows)
      .add("finding", "", "Its row in the table findings, from 0", &Row::finding)
      .add("name", "", "The figure's name, which ends with its unit unless it is a count", &Row::name)
      .add("value", "", "The figure, unscaled", &Row::value)
      .table();
}

}  // namespace

std::vector<std::pair<std::string, Table>> tables_of(const Diagnosis& diagnosis) {
  std::vector<std::pair<std::string, Table>> tables;
  if (diagnosis.verdict) {
    tables = {{"rates", rates(diagnosis)},       {"shares", shares_table(diagnosis)},
              {"limits", limits(diagnosis)},     {"what_if", what_if_table(diagnosis)},
              {"remedies", remedies(diagnosis)}, {"blame", blame(diagnosis)}};
  }
  for (const auto* more : {&diagnosis.tables, &diagnosis.details}) {
    for (const auto& [name, table] : *more) tables.emplace_back(name, table);
  }
  tables.emplace_back("findings", findings(diagnosis));
  tables.emplace_back("finding_figures", finding_figures(diagnosis));
  return tables;
}

void write_diagnosis(const Handle& group, const Diagnosis& diagnosis) {
  write_attributes(group,
                   {{"text", diagnosis.verdict ? diagnosis.verdict->text : diagnosis.headline},
                    {"event", diagnosis.verdict ? diagnosis.headline : ""},
                    {"next_step", diagnosis.next_step},
                    {"detail", diagnosis.verdict ? diagnosis.verdict->detail : diagnosis.detail},
                    {"property", diagnosis.verdict.value_or(Verdict{}).property},
                    {"gpu_bound", diagnosis.gpu_bound},
                    {"cached_fraction", diagnosis.cached_fraction},
                    {"steady_samples_per_s", diagnosis.steady_state.value_or(SteadyState{}).samples_per_s}});
  for (const auto& [name, table] : tables_of(diagnosis)) write_table(group, name, table);
  write_attributes(add_group(group, "thresholds"), diagnosis.thresholds);
}

Table shares_table(const Diagnosis& diagnosis) {
  using Share = std::pair<std::string, double>;
  std::vector<Share> rows;
  if (const auto& share = diagnosis.time_share) {
    rows.emplace_back("busy", share->busy);
    for (const Resource cause : causes(share->of_real_job))
      rows.emplace_back(name_of(cause), share->stall[cause]);
    if (share->of_real_job) rows.emplace_back("unseen", share->unseen);
  }
  return Columns("Where a step's time goes", rows)
      .add("part", "", "busy, or the resource that stalls", &Share::first)
      .add("share", "fraction", "Its share of a step; the shares sum to 1", &Share::second)
      .table();
}

Table what_if_table(const Diagnosis& diagnosis) {
  return Columns("The job's rate with one resource made faster", diagnosis.what_if)
      .add("resource", "", "A cause, such as storage or gpu",
           [](const WhatIf& row) { return name_of(row.resource); })
      .add("factor", "ratio", "How many times as fast it is made", &WhatIf::factor)
      .add("samples_per_s", "samples/s", "The predicted rate", &WhatIf::samples_per_s)
      .add("low", "samples/s", "Lower end of its range", &WhatIf::low)
      .add("high", "samples/s", "Upper end of its range", &WhatIf::high)
      .add("next_limiter", "", "What would limit the job then",
           [](const WhatIf& row) { return name_of(row.next_limiter); })
      .table();
}

}  // namespace stallmap::record
