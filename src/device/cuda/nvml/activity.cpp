#include "device/cuda/nvml/activity.hpp"

#include <utility>

namespace stallmap::device::nvml {

Activity::Activity(const Library& nvml, nvmlDevice_t gpu) : nvml_(&nvml), gpu_(gpu) {
  nvmlGpmSupport_t support{NVML_GPM_SUPPORT_VERSION, 0};
  supported_ = STALLMAP_NVML(nvml, nvmlGpmQueryDeviceSupport, gpu, &support) == NVML_SUCCESS &&
               support.isSupportedDevice != 0;
  for (nvmlGpmSample_t& sample : samples_) {
    supported_ = supported_ && STALLMAP_NVML(nvml, nvmlGpmSampleAlloc, &sample) == NVML_SUCCESS;
  }
}

Activity::~Activity() {
  for (nvmlGpmSample_t sample : samples_) {
    if (sample != nullptr) STALLMAP_NVML(*nvml_, nvmlGpmSampleFree, sample);
  }
}

void Activity::restart() {
  began_.reset();
  if (supported_ && STALLMAP_NVML(*nvml_, nvmlGpmSampleGet, gpu_, samples_[0]) == NVML_SUCCESS)
    began_ = base::now();
}

void Activity::read(record::GpuState& state) {
  if (!began_ || base::now() - *began_ < std::chrono::milliseconds(110)) return;
  if (STALLMAP_NVML(*nvml_, nvmlGpmSampleGet, gpu_, samples_[1]) != NVML_SUCCESS) return;
  began_ = base::now();

  constexpr std::array<std::pair<nvmlGpmMetricId_t, double record::GpuState::*>, 3> kMetrics{
      {{NVML_GPM_METRIC_SM_UTIL, &record::GpuState::sm_activity},
       {NVML_GPM_METRIC_ANY_TENSOR_UTIL, &record::GpuState::tensor_activity},
       {NVML_GPM_METRIC_DRAM_BW_UTIL, &record::GpuState::dram_activity}}};
  // The request ends with an array whose length depends on the header, and a newer driver's is longer.
  std::vector<nvmlGpmMetricsGet_t> room(8);
  nvmlGpmMetricsGet_t& request = room.front();
  request.version = NVML_GPM_METRICS_GET_VERSION;
  request.numMetrics = kMetrics.size();
  request.sample1 = samples_[0];
  request.sample2 = samples_[1];
  for (std::size_t i = 0; i < kMetrics.size(); ++i) request.metrics[i].metricId = kMetrics.at(i).first;
  const bool answered = STALLMAP_NVML(*nvml_, nvmlGpmMetricsGet, &request) == NVML_SUCCESS;
  for (std::size_t i = 0; answered && i < kMetrics.size(); ++i) {
    if (request.metrics[i].nvmlReturn == NVML_SUCCESS)
      state.*kMetrics.at(i).second = request.metrics[i].value / 100;
  }
  std::swap(samples_[0], samples_[1]);
}

}  // namespace stallmap::device::nvml
