#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "io/data/s3/request_counts.hpp"
#include "record/table.hpp"

namespace stallmap::bench {

namespace io_probe {
inline constexpr const char* kFiles = "files";
inline constexpr const char* kWrite = "write";
inline constexpr const char* kRead = "read";
}  // namespace io_probe

struct TestFileRow : record::ByName {
  std::int64_t rank = 0;
  std::string path{};
  std::string file_system{};
  std::int64_t block_bytes = -1;
  std::int64_t stripe_count = -1;
  std::int64_t stripe_bytes = -1;

  static constexpr const char* kDescription = "The file that each rank writes, or else reads";
  static std::vector<record::Field<TestFileRow>> fields();
};

struct PhaseRow : data::RequestCounts {
  std::int64_t iteration = 0;
  std::int64_t rank = 0;
  std::int64_t operations = 0;
  std::int64_t bytes = 0;
  double open_seconds = NAN;
  double transfer_seconds = NAN;
  double close_seconds = NAN;
  std::int64_t stonewall_bytes = -1;
  double stonewall_seconds = NAN;
  double cpu_seconds = NAN;
  std::int64_t kernel_bytes = -1;
  double cached_fraction = NAN;
  double hole_fraction = NAN;
  std::string path{};

  static constexpr const char* kDescription = "What each rank did in each repetition";
  static std::vector<record::Field<PhaseRow>> fields();
};

struct LatencyRow : record::ByName {
  std::int64_t rank = 0;
  double from_seconds = NAN;
  double to_seconds = NAN;
  std::int64_t operations = 0;

  static constexpr const char* kDescription =
      "A histogram of each rank's transfer times over all repetitions, in bins up to 3% wide";
  static std::vector<record::Field<LatencyRow>> fields();
};

struct ProgressRow : record::ByName {
  std::int64_t iteration = 0;
  std::int64_t rank = 0;
  double from_seconds = NAN;
  double to_seconds = NAN;
  std::int64_t bytes = 0;

  static constexpr const char* kDescription = "What each rank moved over time, in up to 128 intervals";
  static std::vector<record::Field<ProgressRow>> fields();
};

struct AccessRow : record::ByName {
  std::string access{};
  std::int64_t iteration = 0;
  std::int64_t bytes = 0;
  double bytes_per_s = NAN;
  double ops_per_s = NAN;
  double latency_seconds = NAN;
  double open_seconds = NAN;
  double transfer_seconds = NAN;
  double close_seconds = NAN;
  double total_seconds = NAN;
  double stonewall_bytes_per_s = NAN;
  double stonewall_seconds = NAN;
  double cached_fraction = NAN;

  static constexpr const char* kDescription = "Each repetition of each phase, as IOR counts it";
  static std::vector<record::Field<AccessRow>> fields();
};

struct AccessSummaryRow : record::ByName {
  double bytes_per_s = NAN;
  double ops_per_s = NAN;
  std::int64_t bytes = 0;
  double cached_fraction = NAN;
  double latency_p50_seconds = NAN;
  double latency_p99_seconds = NAN;
  double latency_p999_seconds = NAN;
  double latency_most_seconds = NAN;
  double cpu_ceiling_bytes_per_s = NAN;
  std::int64_t at_least = 0;
  std::string path{};

  static constexpr const char* kDescription = "A phase over all its repetitions";
  static std::vector<record::Field<AccessSummaryRow>> fields();
};

struct NodeRateRow : record::ByName {
  std::string access{};
  std::string host{};
  double bytes_per_s = NAN;
  double of_median = NAN;
  double cpu_share = NAN;

  static constexpr const char* kDescription = "Each node's rate while it transferred";
  static std::vector<record::Field<NodeRateRow>> fields();
};

struct RateOverTimeRow : record::ByName {
  std::string access{};
  double from_seconds = NAN;
  double to_seconds = NAN;
  double bytes_per_s = NAN;

  static constexpr const char* kDescription = "The job's rate in the first repetition";
  static std::vector<record::Field<RateOverTimeRow>> fields();
};

}  // namespace stallmap::bench
