#include <algorithm>

#include "base/text.hpp"
#include "gpu/judge.hpp"

namespace stallmap::gpu {
namespace {

struct Family {
  std::int64_t architecture;
  const char* models;
  /// Operations of one SM in one clock, by Precision. cuBLAS runs fp64 on the tensor cores where they have it.
  std::array<double, base::kPrecisions.size()> per_clock;
};

// docs/reference/gpu.md has the sources.
constexpr std::array<Family, 7> kFamilies{{{80, "A100 A800 A30", {128, 128, 1024, 2048, NAN}},
                                           {89, "L40S", {4, 256, 512, 1024, 2048}},
                                           {90, "H100 H200 GH200", {256, 256, 2048, 4096, 8192}},
                                           {90, "H800", {NAN, 256, 2048, 4096, 8192}},
                                           {90, "H20", {NAN, 256, 512, 1024, 2048}},
                                           {100, "B200 GB200", {128, 256, 4096, 8192, 16384}},
                                           {103, "B300 GB300", {4, 256, 4096, 8192, 16384}}}};

}  // namespace

double peak_bytes_per_s(const GpuSpecRow& gpu) {
  return gpu.bus_bits > 0 ? 2 * gpu.memory_clock_hz * static_cast<double>(gpu.bus_bits) / 8 : NAN;
}

double peak_flops_per_s(const GpuSpecRow& gpu, const std::string& name, base::Precision precision) {
  std::string spaced = name;
  std::replace(spaced.begin(), spaced.end(), '-', ' ');
  const std::vector<std::string> words = base::split(spaced, ' ');
  for (const Family& family : kFamilies) {
    const std::vector<std::string> models = base::split(family.models, ' ');
    if (family.architecture == gpu.architecture &&
        std::find_first_of(words.begin(), words.end(), models.begin(), models.end()) != words.end()) {
      return family.per_clock.at(static_cast<std::size_t>(precision)) * static_cast<double>(gpu.sms) *
             gpu.sm_clock_hz;
    }
  }
  return NAN;
}

}  // namespace stallmap::gpu
