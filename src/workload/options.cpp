#include "workload/options.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "options/settings_file.hpp"
#include "session/job_settings.hpp"
#include "workload/model.hpp"
#include "workload/profiles.hpp"

namespace stallmap::workload {
namespace {

ImportedWorkload read_workload(world::World& world, const std::string& path) {
  if (auto profile = find_profile(path)) return std::move(*profile);
  if (path.find_first_of("./") == std::string::npos) {
    throw base::UsageError(fmt::format("--workload: '{}' is not built in; give {}, or the path of a .yaml file",
                                       path, base::join(profile_names(), ", ")));
  }
  if (path.ends_with(".h5"))
    throw base::UsageError("--workload takes a YAML file; give the results of stallmap watch to run --from");
  const std::string text = session::shared_text(world, path, "workload file");
  if (auto imported = parse_dlio(text, path)) return std::move(*imported);
  const std::vector<std::string> names = workload_option_names();
  std::vector<options::Setting> file = options::parse_yaml_settings(text, path);
  if (file.empty())
    throw base::UsageError(
        fmt::format("the workload file {} sets nothing; write lines like 'batch-size: 64'", path));
  for (const options::Setting& setting : file) {
    if (setting.section.empty() && std::find(names.begin(), names.end(), setting.name) != names.end()) continue;
    const std::string known = "a workload is a flat list of " + base::join(names, ", ");
    throw base::UsageError(
        setting.origin + " is not part of a workload" +
        (setting.section.empty() ? options::suggestion(setting.name, names, "", known) : "; " + known));
  }
  return {file};
}

/// A step time belongs to a batch size: a layer that changes only the batch keeps the time for each sample. A
/// layer that gives only a step time overrides the work below it.
void add_layer(options::Settings& settings, const std::vector<options::Setting>& layer) {
  options::Settings own;
  own.add(layer);
  const auto batch = own.integer("batch-size", 1, kLargestBatch);
  const auto batch_before = settings.integer("batch-size", 1, kLargestBatch);
  const auto step_before = settings.duration("step-time");
  if (batch && batch_before && step_before && batch != batch_before) {
    const double seconds =
        step_before->count() * static_cast<double>(*batch) / static_cast<double>(*batch_before);
    settings.add(
        {{"step-time", fmt::format("{:.3f}us", seconds * 1e6), settings.all().at("step-time").origin}});
  }
  if (own.has("step-time") && !own.has(kFlops) && !own.has(kDeviceBytes)) {
    settings.remove(kFlops);
    settings.remove(kDeviceBytes);
  }
  for (const auto& [option, replaced] : {std::pair("gradient-size", "collectives"),
                                         {"parameters", "collectives"},
                                         {"checkpoint-size", "checkpoint-pause"},
                                         {"prep", "sample-cpu"},
                                         {"prep", "sample-wait"}}) {
    if (own.has(option)) settings.remove(replaced);
  }
  // What a layer below says of its own model does not hold for another.
  for (const char* name : {"layers", "hidden-size", "step-time", kFlops, kDeviceBytes}) {
    if (own.has("parameters")) settings.remove(name);
  }
  for (const options::Option& option : model_options().options) {
    if (own.has("gradient-size") && !own.has("parameters") && option.name != "bubble")
      settings.remove(option.name);
  }
  settings.add(layer);
}

}  // namespace

options::OptionGroup workload_options() {
  return {
      "Workload",
      {{"workload", "NAME|FILE.yaml",
        "resnet50-jpeg (the default), resnet50, unet3d, cosmoflow, llm, ensemble, a YAML file of these "
        "options, or one of DLIO or MLPerf Storage. Options that are given override it"},
       {"data", "DIR",
        "The folder of samples, or s3://BUCKET/PREFIX, to which only dataset writes (default: synthetic ones "
        "in a scratch folder)",
        0, true},
       {"batch-size", "N", "Samples in a batch, on each rank (default 64)"},
       {"step-time", "DURATION",
        "The GPU's compute for one batch, without any stall (default 36ms for 64 samples, scaled with the "
        "batch)"},
       {kFlops, "NUMBER",
        "With the next, in place of a step time: a sample's bf16 operations, forward and backward, as 24.6e9"},
       {kDeviceBytes, "SIZE", "The bytes that a sample's step reads and writes in GPU memory"},
       {"gradient-size", "SIZE", "Bytes that each step all-reduces (default 97.5M, ResNet-50's)"},
       {"overlap", "on|off", "Whether the all-reduce overlaps the backward pass (default on)"},
       {"prep", "STAGE",
        "image, image-fast, zstd, volume, cost:4ms, python:MODULE:FUNCTION or none (default: image for images, "
        "else none)"},
       {"python", "PATH", "The interpreter for a python: stage (default python3)"},
       {"read-threads", "N", "Reading threads on each rank (default 8)", 0, true},
       {"prefetch", "N",
        "Batches that are read ahead of prep, or that each of the --workers makes ahead (default 2)"},
       {"prep-threads", "N", "Prep threads on each rank (default: the rank's share of its CPUs)", 0, true}}};
}

options::OptionGroup workload_detail_options() {
  return {"More of the workload",
          {{"format", base::join(data::names_of(data::formats()), "|"),
            "How samples are stored (default: as the files are, and files for new ones)"},
           {"files", "N", "Files in a synthetic set (default 10000)"},
           {"samples-per-file", "N",
            "In a synthetic set; plain files that are read are cut into so many (default 1)"},
           {"sample-size", "SIZE", "The mean stored size of a synthetic sample (default 110K)"},
           {"sample-size-stdev", "SIZE", "Its standard deviation (default 0)"},
           {"tensor-size", "SIZE", "What a prepared sample takes in a batch (default: what the stage gives)"},
           {"collectives", "OP:SIZE[:GROUP[:on|off[:COUNT]]]",
            "A step's collectives, in place of the gradient's all-reduce. GROUP is all, node, rail, N or "
            "every-N[-of-M]; "
            "on|off is overlap",
            0, false, true},
           {"checkpoint-size", "SIZE", "Write checkpoints of this size; 0 for none"},
           {"checkpoint-pause", "DURATION", "What a checkpoint takes beside its write, or in place of one"},
           {"checkpoint-every", "N|Nepochs", "Steps, or epochs, from one to the next (default 1epochs)"},
           {"checkpoint-by", "all|first|each",
            "All ranks share one (the default), the first writes it, or each writes its own"},
           {"checkpoint-dir", "DIR",
            "Where they are written and read back, or s3://BUCKET/PREFIX; nothing is left there (default: the "
            "scratch disk)"},
           {"least-utilisation", "FRACTION", "The accelerator utilisation that MLPerf Storage would ask for"}}};
}

std::vector<std::string> workload_option_names() {
  std::vector<std::string> names;
  for (const options::OptionGroup& group :
       {workload_options(), workload_detail_options(), model_options(), loop_options()}) {
    for (const options::Option& option : group.options) {
      if (option.name != "workload" && option.name != "python") names.push_back(option.name);
    }
  }
  return names;
}

options::Settings with_workload(world::World& world, const options::Settings& settings,
                                record::Attributes& stored, const std::optional<ImportedWorkload>& of_job) {
  const char* usual = settings.has("parameters") ? "llm" : kDefaultProfile;
  const std::string name = of_job ? settings.text("from").value() : settings.text("workload").value_or(usual);
  options::Settings merged;
  merged.add({{"workload", name, "--workload"}});
  merged.add(find_profile(kDefaultProfile).value().settings);
  ImportedWorkload workload = of_job ? *of_job : read_workload(world, name);
  add_layer(merged, workload.settings);
  std::vector<options::Setting> given;
  for (const auto& entry : settings.all()) given.push_back(entry.second);
  add_layer(merged, given);

  for (const char* threads : {"read-threads", "prep-threads"}) {
    if (merged.has("workers") && settings.has(threads) && settings.all().at(threads).origin.starts_with("--"))
      throw base::UsageError(fmt::format("--{} does not go with {}: each worker both reads and prepares",
                                         threads, merged.all().at("workers").origin));
  }
  if (settings.has("prep")) workload.assumed.erase("sample-wait");
  if (settings.has("collectives") || (of_job && world.size() == 1)) workload.assumed.erase("gradient-size");
  std::vector<std::string> assumed;
  for (const auto& [option, what] : workload.assumed) {
    if (!settings.has(option)) assumed.push_back(fmt::format("--{}: {}", option, what));
  }
  if (!assumed.empty()) stored["workload_assumed"] = base::join(assumed, "\n");
  if (!workload.ignored.empty()) stored["workload_ignored"] = base::join(workload.ignored, "\n");
  derive_from_model(merged, world.size(), stored);
  return merged;
}

}  // namespace stallmap::workload
