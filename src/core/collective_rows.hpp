#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "core/table.hpp"

// What `collective` stores. fields() describes each member.
namespace stallmap::core {

namespace collective_probe {
inline constexpr const char* kGroups = "groups";
inline constexpr const char* kSweep = "sweep";
inline constexpr const char* kTransport = "transport";
}  // namespace collective_probe

struct MemberRow {
  std::int64_t rank = 0;
  std::int64_t group = 0;
  std::int64_t pid = 0;
  std::int64_t device = -1;
  std::int64_t nvlinks = -1;

  static constexpr const char* kDescription = "Each rank's group";
  static std::vector<Field<MemberRow>> fields();
};

struct CaseRow {
  std::int64_t id = 0;
  std::int64_t cycle = 0;
  std::int64_t requested_bytes = 0;
  std::string type{};
  std::int64_t element_bytes = 0;
  std::string reduction{};
  std::int64_t root = -1;
  std::int64_t in_place = 0;
  std::int64_t operations = 0;

  static constexpr const char* kDescription = "Each timed loop";
  static std::vector<Field<CaseRow>> fields();
};

struct CaseTimeRow {
  std::int64_t id = 0;
  std::int64_t rank = 0;
  double seconds = NAN;
  double median_seconds = NAN;
  double p99_seconds = NAN;
  std::int64_t wrong = -1;
  std::int64_t first_wrong = -1;
  std::int64_t source = -1;

  static constexpr const char* kDescription = "What each rank saw of each timed loop";
  static std::vector<Field<CaseTimeRow>> fields();
};

struct CaseSampleRow {
  std::int64_t id = 0;
  std::int64_t rank = 0;
  double seconds = NAN;

  static constexpr const char* kDescription =
      "Each rank's time for an operation in each iteration, in order, up to the cap";
  static std::vector<Field<CaseSampleRow>> fields();
};

struct CaseTrafficRow {
  std::int64_t id = 0;
  std::string host{};
  std::string nic{};
  std::int64_t sent_bytes = -1;
  std::int64_t received_bytes = -1;

  static constexpr const char* kDescription = "What each port carried during the loops of the largest size";
  static std::vector<Field<CaseTrafficRow>> fields();
};

struct TransportRow {
  std::int64_t rank = 0;
  std::int64_t p2p = 0;
  std::int64_t multi_node_nvlink = 0;
  std::int64_t shm = 0;
  std::int64_t net = 0;
  std::int64_t gdr = 0;
  std::int64_t pxn = 0;
  std::string network{};
  std::string nvls{};
  std::int64_t gdr_possible = 0;

  static constexpr const char* kDescription = "What NCCL's log on each rank says of its connections";
  static std::vector<Field<TransportRow>> fields();
};

}  // namespace stallmap::core
