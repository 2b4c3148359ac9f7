#include "workload/profiles.hpp"

#include "options/settings_file.hpp"

namespace stallmap::workload {
namespace {

struct Profile {
  std::string name;
  std::string yaml;
  bool lacks_gradient = false;
};

std::vector<Profile> profiles() {
  // ResNet-50 has 25,557,032 parameters, of 4 bytes each.
  const std::string resnet_gradient = "gradient-size: 102228128\n";
  // These three are from MLPerf Storage 2.0, which has no prep and no gradient.
  const std::string resnet50 = resnet_gradient + R"(
format: tfrecord
files: 1024
samples-per-file: 1251
sample-size: 114660
tensor-size: 150528
batch-size: 400
read-threads: 8
prep: none
least-utilisation: 0.9
)";
  const std::string unet3d = R"(
format: npz
files: 168
sample-size: 146600628
sample-size-stdev: 68341808
tensor-size: 2097152
batch-size: 7
read-threads: 4
prep: none
gradient-size: 4
checkpoint-size: 499153191
checkpoint-every: 2epochs
checkpoint-by: first
least-utilisation: 0.9
)";
  const std::string cosmoflow = R"(
format: tfrecord
files: 524288
sample-size: 2828486
sample-size-stdev: 71311
batch-size: 1
read-threads: 4
prep: none
gradient-size: 4
least-utilisation: 0.7
)";
  // 1.3 billion parameters in 24 FSDP layers, on sequences of 2,048 tokens. Each layer is gathered for
  // both passes. A token costs 6 operations for each parameter, and the step time is that at 400 TFLOP/s.
  const std::string llm = R"(
files: 256
samples-per-file: 32768
sample-size: 8K
batch-size: 4
step-time: 160ms
flops-per-sample: 16e12
device-bytes-per-sample: 16G
read-threads: 2
prep: none
collectives: all_gather:100M:all:on:48,reduce_scatter:100M:all:on:24
)";
  // Independent members, which all load a batch of fields at once, and all save their state every fourth step.
  const std::string ensemble = R"(
files: 2048
sample-size: 16M
tensor-size: 1M
batch-size: 4
step-time: 500ms
flops-per-sample: 25e12
device-bytes-per-sample: 128G
read-threads: 4
prefetch: 1
prep: volume
gradient-size: 64K
overlap: off
checkpoint-size: 128M
checkpoint-every: 4
checkpoint-by: each
)";
  // The default's step is about what an A100 takes in mixed precision.
  return {{kDefaultProfile,
           resnet_gradient + "batch-size: 64\nstep-time: 36ms\noverlap: on\nread-threads: 8\nprefetch: 2"},
          {"resnet50", resnet50 + "step-time: 224ms"},
          {"resnet50-a100", resnet50 + "step-time: 435ms"},
          {"unet3d", unet3d + "step-time: 323ms", true},
          {"unet3d-a100", unet3d + "step-time: 636ms", true},
          {"cosmoflow", cosmoflow + "step-time: 3.5ms", true},
          {"cosmoflow-a100", cosmoflow + "step-time: 5.51ms", true},
          {"llm", llm},
          {"ensemble", ensemble}};
}

}  // namespace

std::vector<std::string> profile_names() {
  std::vector<std::string> names;
  for (const Profile& profile : profiles()) names.push_back(profile.name);
  return names;
}

std::optional<ImportedWorkload> find_profile(const std::string& name) {
  for (const Profile& profile : profiles()) {
    if (profile.name != name) continue;
    ImportedWorkload workload{options::parse_yaml_settings(profile.yaml, name)};
    if (profile.lacks_gradient)
      workload.assumed["gradient-size"] = "no gradient, since MLPerf Storage only waits at a barrier";
    return workload;
  }
  return std::nullopt;
}

}  // namespace stallmap::workload
