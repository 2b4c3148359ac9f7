#include "app/workload.hpp"

#include <fmt/core.h>

#include "app/job_settings.hpp"
#include "core/text.hpp"
#include "formats/settings_file.hpp"

namespace stallmap::app {
namespace {

constexpr const char* kDefaultName = "resnet50-jpeg";

constexpr const char* kFlops = "flops-per-sample";
constexpr const char* kDeviceBytes = "device-bytes-per-sample";

// ResNet-50 has 25,557,032 parameters, of 4 bytes each. The step is about what an A100 takes in mixed
// precision.
constexpr const char* kDefault = R"(
batch-size: 64
step-time: 36ms
gradient-size: 102228128
overlap: on
read-threads: 8
prefetch: 2
)";

std::vector<formats::Setting> read_workload_file(world::World& world, const std::string& path) {
  if (path.find_first_of("./") == std::string::npos) {
    throw core::UsageError(fmt::format("--workload: '{}' is not built in; give {}, or the path of a .yaml file",
                                       path, kDefaultName));
  }
  std::vector<std::string> names;
  for (const Option& option : workload_options().options) names.push_back(option.name);
  std::erase(names, "workload");
  std::vector<formats::Setting> file =
      formats::parse_yaml_settings(shared_text(world, path, "workload file"), path);
  if (file.empty())
    throw core::UsageError(
        fmt::format("the workload file {} sets nothing; write lines like 'batch-size: 64'", path));
  for (const formats::Setting& setting : file) {
    if (setting.section.empty() && std::find(names.begin(), names.end(), setting.name) != names.end()) continue;
    const std::string known = "a workload is a flat list of " + core::join(names, ", ");
    throw core::UsageError(
        setting.origin + " is not part of a workload" +
        (setting.section.empty() ? formats::suggestion(setting.name, names, "", known) : "; " + known));
  }
  return file;
}

/// A step time belongs to a batch size: a layer that changes only the batch keeps the time for each sample. A
/// layer that gives only a step time overrides the work below it.
void add_layer(formats::Settings& settings, const std::vector<formats::Setting>& layer) {
  formats::Settings own;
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
  settings.add(layer);
}

}  // namespace

OptionGroup workload_options() {
  return {
      "Workload",
      {{"workload", "NAME|FILE.yaml",
        "resnet50-jpeg (the default), or a YAML file of the options below. Options that are given override it"},
       {"data", "DIR",
        "The folder of samples, which is only read (default: synthetic JPEGs in a scratch folder)", 0, true},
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
        "image: decode, crop, resize to 224, flip and normalise. none: only batch (default: image for images)"},
       {"read-threads", "N", "Reading threads on each rank (default 8)", 0, true},
       {"prefetch", "N", "Batches that are read ahead of prep (default 2)"},
       {"prep-threads", "N", "Prep threads on each rank (default: the rank's share of its CPUs)", 0, true}}};
}

std::optional<device::WorkAmount> read_sample_work(const formats::Settings& settings,
                                                   core::Attributes& stored) {
  const auto flops = settings.parsed(kFlops, core::parse_amount);
  const auto bytes = settings.size(kDeviceBytes);
  if (!flops && !bytes) return std::nullopt;
  if (!flops || !bytes)
    throw core::UsageError(fmt::format("give both --{} and --{}, or neither", kFlops, kDeviceBytes));
  stored["flops_per_sample"] = *flops;
  stored["device_bytes_per_sample"] = static_cast<std::int64_t>(*bytes);
  return device::WorkAmount{*flops, static_cast<double>(*bytes)};
}

bool step_time_given(const formats::Settings& settings) {
  return !settings.all().at("step-time").origin.starts_with(std::string(kDefaultName) + ",");
}

formats::Settings with_workload(world::World& world, const formats::Settings& settings) {
  const std::string name = settings.text("workload").value_or(kDefaultName);
  formats::Settings merged;
  merged.add({{"workload", name, "--workload"}});
  merged.add(formats::parse_yaml_settings(kDefault, kDefaultName));
  if (name != kDefaultName) add_layer(merged, read_workload_file(world, name));
  std::vector<formats::Setting> given;
  for (const auto& entry : settings.all()) given.push_back(entry.second);
  add_layer(merged, given);
  return merged;
}

}  // namespace stallmap::app
