#include "workload/options.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "options/settings_file.hpp"
#include "session/job_settings.hpp"
#include "workload/export.hpp"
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
  return {.settings = file, .assumed = marked_as_assumed(text)};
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
  return {"Workload options",
          {{"workload", "NAME|FILE.yaml",
            "Take the workload from a built-in profile or a YAML file. The profiles are resnet50-jpeg, "
            "resnet50, unet3d, cosmoflow, llm and ensemble. A file sets these same options, or is one of DLIO "
            "or MLPerf Storage. Options that you give override it. Default resnet50-jpeg."},
           {"data", "DIR",
            "Use the samples in this folder, or under s3://BUCKET/PREFIX. Only the command dataset writes "
            "there. Default: a few synthetic samples in a scratch folder.",
            0, true},
           {"batch-size", "N", "Put this many samples in each rank's batch. Default 64."},
           {"step-time", "DURATION",
            "Give the time that a GPU computes for one batch, without any stall. Default: 36ms for 64 samples, "
            "scaled with the batch size."},
           {kFlops, "NUMBER",
            "Give the bf16 operations that one sample takes, forward and backward, as in 24.6e9. With "
            "--device-bytes-per-sample it replaces the step time: a GPU then does that work. An emulated "
            "device still needs a step time."},
           {kDeviceBytes, "SIZE",
            "Give the bytes of GPU memory that one sample's step reads and writes. It goes with "
            "--flops-per-sample."},
           {"gradient-size", "SIZE",
            "All-reduce a gradient of this size in each step. Default 97.5M, which is ResNet-50's."},
           {"overlap", "on|off",
            "Choose whether the all-reduce runs during the backward pass, as in PyTorch's DDP. Default on."},
           {"prep", "STAGE",
            "Choose how the CPUs preprocess each sample. image decodes and crops at about Pillow's cost, and "
            "image-fast is a tuned version. zstd decompresses, volume crops an array, cost:4ms does that much "
            "work, python:MODULE:FUNCTION calls your own code, and none only makes batches. Default: image for "
            "images, and otherwise none."},
           {"python", "PATH", "Run a python: prep stage with this interpreter. Default python3."},
           {"read-threads", "N", "Read with this many threads on each rank. Default 8.", 0, true},
           {"prefetch", "N",
            "Read this many batches ahead of preprocessing. For a loader with workers, each worker is this "
            "many batches ahead. Default 2."},
           {"prep-threads", "N",
            "Preprocess with this many threads on each rank. Default: the rank's share of its CPUs and of its "
            "CPU quota, rounded up.",
            0, true}}};
}

options::OptionGroup workload_detail_options() {
  return {"Data set, collectives and checkpoints",
          {{"format", base::join(data::names_of(data::formats()), "|"),
            "Say how the samples are stored. Default: what the files turn out to be. A new data set gets "
            "files, with one sample in each."},
           {"files", "N", "Put this many files in a synthetic data set. Default 10000."},
           {"samples-per-file", "N",
            "Put this many samples in each file of a synthetic data set. Plain files that are read are cut "
            "into this many. Default 1."},
           {"sample-size", "SIZE", "Give synthetic samples this mean size on disk. Default 110K."},
           {"sample-size-stdev", "SIZE",
            "Vary the size of synthetic samples with this standard deviation. Default 0."},
           {"tensor-size", "SIZE",
            "Give the size of one preprocessed sample in a batch. Default: what the prep stage produces."},
           {"collectives", "OP:SIZE[:GROUP[:on|off[:COUNT]]]",
            "Run these collectives in each step, in place of the gradient's all-reduce. GROUP says which ranks "
            "take part: all, node, rail, N neighbours, every-N or every-N-of-M. on or off says whether the "
            "calls overlap the compute, and COUNT how many there are in a step; the defaults are all, on and "
            "1. Repeat the option to add more.",
            0, false, true},
           {"checkpoint-size", "SIZE",
            "Write checkpoints of this size. 0 turns them off. Default: as the workload says."},
           {"checkpoint-pause", "DURATION",
            "Pause for this long at each checkpoint, in addition to its write or in place of one. Default: no "
            "pause."},
           {"checkpoint-every", "N|Nepochs",
            "Take a checkpoint after this many steps, or epochs as in 2epochs. Default 1epochs."},
           {"checkpoint-by", "all|first|each",
            "Choose who writes a checkpoint. With all, the ranks share its size. With first, rank 0 writes it. "
            "With each, every rank writes that size. Default all."},
           {"checkpoint-dir", "DIR",
            "Write checkpoints to this folder, or under s3://BUCKET/PREFIX, and read the last one back. "
            "Nothing is left there. Default: the scratch disk."},
           {"least-utilisation", "FRACTION",
            "Report the accelerator utilisation beside this target, as MLPerf Storage does. Default: the "
            "workload's target, if it has one."}}};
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
  // One rank sends no gradient, but a workload that is written may be run on more.
  if (settings.has("collectives") || (of_job && world.size() == 1 && !settings.has("write-workload")))
    workload.assumed.erase("gradient-size");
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
