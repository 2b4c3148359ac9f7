#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::sweep {

namespace collective_probe {
inline constexpr const char* kGroups = "groups";
inline constexpr const char* kSweep = "sweep";
}  // namespace collective_probe

struct MemberRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t group = 0;
  std::int64_t pid = 0;
  std::int64_t device = -1;
  std::int64_t nvlinks = -1;

  static constexpr const char* kDescription = "Each rank's group";
  static std::vector<record::Field<MemberRow>> fields();
};

struct CaseRow : record::ByName {
  std::int64_t id = 0;
  std::int64_t cycle = 0;
  std::int64_t requested_bytes = 0;
  std::string type{};
  std::int64_t element_bytes = 0;
  std::string reduction{};
  std::int64_t root = -1;
  std::int64_t in_place = 0;
  std::int64_t operations = 0;

  static constexpr const char* kDescription =
      "Each timed loop, which is one size and placement; at most 100,000";
  static std::vector<record::Field<CaseRow>> fields();
};

struct CaseTimeRow : record::ByName {
  std::int64_t id = 0;
  std::int64_t rank = 0;
  double seconds = NAN;
  double median_seconds = NAN;
  double p99_seconds = NAN;
  std::int64_t wrong = -1;
  std::int64_t first_wrong = -1;
  std::int64_t source = -1;

  static constexpr const char* kDescription = "What each rank saw of each timed loop; at most two million rows";
  static std::vector<record::Field<CaseTimeRow>> fields();
};

struct CaseSampleRow : record::ByName {
  std::int64_t id = 0;
  std::int64_t rank = 0;
  double seconds = NAN;

  static constexpr const char* kDescription =
      "Each rank's time for an operation in a loop's last 10,000 iterations, in order; at most two million "
      "rows";
  static std::vector<record::Field<CaseSampleRow>> fields();
};

struct CaseTrafficRow : record::ByName {
  std::int64_t id = 0;
  std::string host{};
  std::string nic{};
  std::int64_t sent_bytes = -1;
  std::int64_t received_bytes = -1;

  static constexpr const char* kDescription = "What each port carried during the loops of the largest size";
  static std::vector<record::Field<CaseTrafficRow>> fields();
};

struct RateRow : record::ByName {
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

  static constexpr const char* kDescription =
      "The rows of nccl-tests' table: one for each size, in place and out of place";
  static std::vector<record::Field<RateRow>> fields();
};

struct SweepTotalRow : record::ByName {
  std::int64_t wrong = 0;
  double busbw_bytes_per_s = NAN;

  static constexpr const char* kDescription = "The figures of the table's footer";
  static std::vector<record::Field<SweepTotalRow>> fields();
};

struct FitRow : record::ByName {
  std::int64_t group = -1;
  std::string type{};
  std::string reduction{};
  std::int64_t in_place = 0;
  double latency_seconds = NAN;
  double algbw_bytes_per_s = NAN;
  double busbw_bytes_per_s = NAN;
  double misfit = NAN;

  static constexpr const char* kDescription =
      "The times fitted as latency + bytes / rate, with the least relative errors";
  static std::vector<record::Field<FitRow>> fields();
};

struct NicRateRow : record::ByName {
  std::string host{};
  std::string nic{};
  double sent_bytes_per_s = NAN;
  double received_bytes_per_s = NAN;
  double line_bytes_per_s = NAN;

  static constexpr const char* kDescription = "What each NIC carried at the largest size, by its counters";
  static std::vector<record::Field<NicRateRow>> fields();
};

}  // namespace stallmap::sweep
