#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::gpu {

namespace gpu_probe {
inline constexpr const char* kHardware = "hardware";
inline constexpr const char* kHostStream = "host_stream";
inline constexpr const char* kStream = "stream";
inline constexpr const char* kWorkingSet = "working_set";
inline constexpr const char* kStride = "stride";
inline constexpr const char* kInFlight = "in_flight";
inline constexpr const char* kManaged = "managed";
inline constexpr const char* kCells = "memory_cells";
/// Followed by the precision.
inline constexpr const char* kGemm = "gemm_";
}  // namespace gpu_probe

enum class StreamOp { copy, scale, add, triad };
inline constexpr std::array kStreamOps{StreamOp::copy, StreamOp::scale, StreamOp::add, StreamOp::triad};
inline std::string name_of(StreamOp op) {
  constexpr std::array kNames{"copy", "scale", "add", "triad"};
  return kNames.at(static_cast<std::size_t>(op));
}
/// The arrays that it reads and writes, which is how STREAM counts bytes.
constexpr std::size_t arrays_of(StreamOp op) {
  return op == StreamOp::copy || op == StreamOp::scale ? 2 : 3;
}

struct GpuSpecRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t visible_gpus = 0;
  std::int64_t architecture = 0;
  std::int64_t sms = 0;
  std::int64_t threads_per_sm = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t free_bytes = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t bus_bits = 0;
  double sm_clock_hz = NAN;
  double memory_clock_hz = NAN;
  std::int64_t pages_on_demand = 0;

  static constexpr const char* kDescription = "Each rank's GPU, as CUDA describes it";
  static std::vector<record::Field<GpuSpecRow>> fields();
};

struct GpuSampleRow : record::ByName {
  std::int64_t rank = 0;
  std::string test;
  std::int64_t parameter = 0;
  std::int64_t launches = 0;
  double work = 0;
  double seconds = 0;

  static constexpr const char* kDescription =
      "Timed series of kernel launches, whose results were then checked";
  static std::vector<record::Field<GpuSampleRow>> fields();
};

struct HostStreamRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t numa_node = 0;
  std::string test;
  std::int64_t threads = 0;
  std::int64_t array_bytes = 0;
  double bytes_per_s = 0;

  static constexpr const char* kDescription = "What each rank's threads moved on each NUMA node, all at once";
  static std::vector<record::Field<HostStreamRow>> fields();
};

struct GpuResultRow : record::ByName {
  std::string host;
  std::string device;
  std::string model;
  std::string probe;
  std::string test;
  std::int64_t parameter = 0;
  double value = NAN;
  std::string units;
  double peak = NAN;
  double fleet_median = NAN;

  static constexpr const char* kDescription =
      "Each result beside its hardware's peak and the median of its model";
  static std::vector<record::Field<GpuResultRow>> fields();
};

struct RooflineRow : record::ByName {
  std::string model;
  std::string precision;
  double flops_per_s = NAN;
  double bytes_per_s = NAN;
  double ridge_flops_per_byte = NAN;
  double step_flops_per_byte = NAN;
  std::string step_bound{};
  double least_step_seconds = NAN;

  static constexpr const char* kDescription = "The median GPU's roofline, and the workload's step on it";
  static std::vector<record::Field<RooflineRow>> fields();
};

}  // namespace stallmap::gpu
