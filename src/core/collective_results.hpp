#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "core/table.hpp"

// What the diagnosis of `collective` concludes. fields() describes each member.
namespace stallmap::core {

struct RateRow {
  std::int64_t bytes = 0;
  std::int64_t in_place = 0;
  double seconds = NAN;
  double algbw_bytes_per_s = NAN;
  double busbw_bytes_per_s = NAN;
  std::int64_t wrong = -1;
  std::int64_t count = 0;
  std::string type{};
  std::string reduction{};
  std::int64_t root = -1;
  std::int64_t cycle = 0;
  std::int64_t group = -1;
  double median_seconds = NAN;
  double p99_seconds = NAN;
  double wire_bytes_per_s = NAN;
  double ceiling_bytes_per_s = NAN;

  static constexpr const char* kDescription = "One size and placement";
  static std::vector<Field<RateRow>> fields();
};

struct SweepTotalRow {
  std::int64_t wrong = 0;
  double busbw_bytes_per_s = NAN;

  static constexpr const char* kDescription = "The figures of the table's footer";
  static std::vector<Field<SweepTotalRow>> fields();
};

struct FitRow {
  std::int64_t group = -1;
  std::string type{};
  std::string reduction{};
  std::int64_t in_place = 0;
  double latency_seconds = NAN;
  double algbw_bytes_per_s = NAN;
  double busbw_bytes_per_s = NAN;
  double misfit = NAN;

  static constexpr const char* kDescription = "seconds = latency + bytes / rate, fitted to the relative errors";
  static std::vector<Field<FitRow>> fields();
};

struct NicRateRow {
  std::string host{};
  std::string nic{};
  double sent_bytes_per_s = NAN;
  double received_bytes_per_s = NAN;
  double line_bytes_per_s = NAN;

  static constexpr const char* kDescription = "What each NIC carried at the largest size, by its counters";
  static std::vector<Field<NicRateRow>> fields();
};

struct HostTransportRow {
  std::string host{};
  std::string within_node{};
  std::string between_nodes{};
  std::string gpudirect_rdma{};
  std::string nvls{};

  static constexpr const char* kDescription = "The transports that NCCL used on each host";
  static std::vector<Field<HostTransportRow>> fields();
};

}  // namespace stallmap::core
