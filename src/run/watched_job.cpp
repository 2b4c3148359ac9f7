#include "run/watched_job.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "run/judge/thresholds.hpp"
#include "session/sampling.hpp"
#include "session/summary_output.hpp"
#include "watch/watch.hpp"
#include "workload/options.hpp"

namespace stallmap::run {
namespace {

/// A setting of the loader that would end most of the job's stall; empty if there is none.
std::string curing_setting(const record::Diagnosis& diagnosis) {
  const double lost = diagnosis.end_to_end / diagnosis.time_share.value().busy - diagnosis.end_to_end;
  for (const record::Remedy& remedy : diagnosis.remedies) {
    const bool of_loader = remedy.setting == "num_workers" || remedy.setting == "persistent_workers" ||
                           remedy.setting == "prefetch_factor";
    if (of_loader && remedy.samples_per_s - diagnosis.end_to_end > attribution::threshold::kMainPart * lost)
      return remedy.setting;
  }
  return "";
}

nlohmann::json describe(const session::Features& features, const std::string& path, bool writes_checkpoints) {
  const record::RunRecord record = features.load(path);
  if (record.command != "watch" && !record.settings.contains("sampled"))
    throw base::UsageError(fmt::format(
        "--from needs the results of stallmap watch or import trace, and {} has those of {}", path,
        record.command == "import" ? "import " + record::text_of(record.settings, "kind") : record.command));
  const record::Diagnosis diagnosis = session::unless_damaged(path, [&] { return features.diagnose(record); });
  const workload::ImportedWorkload workload = watch::workload_of(record, diagnosis, path, writes_checkpoints);

  std::vector<std::string> hosts;
  for (const record::NodeRow& node : record::from_table<record::NodeRow>(record.nodes))
    hosts.push_back(node.host);
  const record::Limit& limit = diagnosis.verdict.value().limit;
  const bool only_traced = limit.limiter == record::Resource::loader && record.settings.contains("sampled");
  nlohmann::json job{{"assumed", workload.assumed},
                     {"numbers", {{"samples_per_s", diagnosis.end_to_end}, {"ranks", record.ranks.rows()}}},
                     {"texts",
                      {{"file", path},
                       {"nodes", base::host_list(hosts)},
                       {"limiter", name_of(limit)},
                       {"hosts", base::host_list(limit.hosts)},
                       {"property", only_traced ? "traced" : diagnosis.verdict.value().property},
                       {"cure", only_traced ? "" : curing_setting(diagnosis)}}}};
  for (const options::Setting& setting : workload.settings) job["options"][setting.name] = setting.value;
  return job;
}

}  // namespace

std::optional<workload::ImportedWorkload> read_watched_job(session::Session& session,
                                                           const options::Settings& settings) {
  const std::optional<std::string> path = settings.text("from");
  if (!path) return std::nullopt;
  if (settings.has("workload"))
    throw base::UsageError("--from and --workload each give the whole workload; leave one out");
  if (path->ends_with(".yaml") || path->ends_with(".yml"))
    throw base::UsageError("--from takes the results of stallmap watch; give a YAML file to --workload");

  // CBOR, because paths need not be UTF-8.
  const auto read = [features = session.features(), path = *path,
                     writes = settings.has("checkpoint-dir")](const auto& /*stop*/) {
    std::string bytes;
    nlohmann::json::to_cbor(describe(features, path, writes), bytes);
    return bytes;
  };
  world::World& world = session.world();
  const auto job =
      nlohmann::json::from_cbor(world.on_root([&] { return session::off_main_thread(world, *path, read); }));

  record::Attributes& stored = session.record().settings;
  for (const auto& entry : job["numbers"].items())
    stored["watched_" + entry.key()] = entry.value().get<double>();
  for (const auto& entry : job["texts"].items())
    stored["watched_" + entry.key()] = entry.value().get<std::string>();
  if (job["texts"]["limiter"] == "storage" && job["options"]["epoch-steps"] != "0")
    stored["watched_cold_after_an_epoch"] = std::int64_t{1};
  std::vector<std::string> changed = workload::workload_option_names();
  std::erase_if(changed, [&](const std::string& name) { return !settings.has(name) || name == "data"; });
  stored["watched_overrides"] = base::join(changed, ",");
  if (settings.has("data") && settings.text("data") != job["options"].value("data", "") &&
      !settings.has("prep") && !settings.has("sample-cpu"))
    stored["watched_prep_on_other_data"] = std::int64_t{1};

  workload::ImportedWorkload workload{.settings = {}, .assumed = job["assumed"]};
  for (const auto& entry : job["options"].items())
    workload.settings.push_back({entry.key(), entry.value(), fmt::format("{} of {}", entry.key(), *path)});
  return workload;
}

}  // namespace stallmap::run
