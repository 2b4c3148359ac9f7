#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::validate {

namespace validate_probe {
inline constexpr const char* kReach = "reach";
inline constexpr const char* kCpu = "cpu";
inline constexpr const char* kStorage = "storage";
inline constexpr const char* kCollectives = "collectives";
inline constexpr const char* kHeat = "heat";
}  // namespace validate_probe

inline std::string flow_probe(std::int64_t rail, const std::string& memory) {
  return (memory == "host" ? "" : memory + "_") + "flows_rail" + std::to_string(rail);
}

/// The kinds of part, in the order in which they are shown.
inline constexpr std::array kParts{"inventory", "cpu",       "gpu",     "peer",   "storage",
                                   "link",      "gpudirect", "cabling", "uplink", "collective"};

/// Why a flow was sent.
namespace purpose {
inline constexpr const char* kSizing = "sizing";
inline constexpr const char* kHost = "host";
inline constexpr const char* kAlone = "alone";
inline constexpr const char* kControl = "control";  ///< like kAlone, but between sound links
inline constexpr const char* kLatency = "latency";  ///< a retest of it, with nothing else running
inline constexpr const char* kUplink = "uplink";
inline constexpr const char* kUplinkAlone = "uplink_alone";
inline constexpr const char* kLoad = "load";
inline constexpr const char* kLeafOut = "leaf_out";  ///< within a leaf whose uplink is loaded outwards
inline constexpr const char* kLeafIn = "leaf_in";
inline constexpr const char* kPath = "path";
inline constexpr const char* kPathAlone = "path_alone";
}  // namespace purpose

/// A flow between hosts begins with so many round trips.
inline constexpr int kRoundTrips = 5;

struct FlowRow : record::ByName {
  std::int64_t cycle = 0;
  std::int64_t round = 0;
  std::string purpose{};
  std::string source{};
  std::string target{};
  std::int64_t bytes = 0;
  double start_seconds = 0;
  double seconds = NAN;
  double latency_seconds = NAN;

  static constexpr const char* kDescription =
      "Transfers from one node to another; those of a round run at once. Of a soak, the last cycle and up to "
      "eight with a fault";
  static std::vector<record::Field<FlowRow>> fields();
};

struct CpuRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t threads = 0;
  double work_per_cpu_s = NAN;

  static constexpr const char* kDescription = "Fixed work on each rank's CPUs";
  static std::vector<record::Field<CpuRow>> fields();
};

struct StorageRow : record::ByName {
  std::string host{};
  std::int64_t alone = 0;
  double bytes_per_s = NAN;
  double cached_fraction = NAN;

  static constexpr const char* kDescription = "Cold reads on each node";
  static std::vector<record::Field<StorageRow>> fields();
};

struct GroupTimeRow : record::ByName {
  std::string collective{};
  std::string leaf{};
  std::int64_t ranks = 0;
  std::int64_t nodes = 0;
  std::int64_t bytes = 0;
  double seconds = NAN;
  std::int64_t calls = 0;

  static constexpr const char* kDescription = "Collectives within each leaf and across the job";
  static std::vector<record::Field<GroupTimeRow>> fields();
};

struct HeatRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t cycle = 0;
  double load_seconds = NAN;
  double compute_seconds = NAN;

  static constexpr const char* kDescription = "Each GPU's step while GPUs and fabric were loaded together";
  static std::vector<record::Field<HeatRow>> fields();
};

struct UplinkRow : record::ByName {
  std::string leaf{};
  std::int64_t rail = 0;
  std::string direction{};
  double bytes_per_s = NAN;
  double demand_bytes_per_s = NAN;
  std::int64_t flows = 0;
  std::int64_t held_back = 0;

  /// Its name among the rates that runs compare.
  [[nodiscard]] std::string metric() const;

  static constexpr const char* kDescription = "Each leaf's uplinks under load";
  static std::vector<record::Field<UplinkRow>> fields();
};

struct PartRow : record::ByName {
  std::string part{};
  std::string host{};
  std::string device{};
  std::string status{};
  std::string reason{};

  static constexpr const char* kDescription = "The outcome for every part";
  static std::vector<record::Field<PartRow>> fields();
};

struct CoverageRow : record::ByName {
  std::string part{};
  std::int64_t passed = 0;
  std::int64_t failed = 0;
  std::int64_t not_tested = 0;
  std::string reason{};

  static constexpr const char* kDescription = "The outcomes for each kind of part";
  static std::vector<record::Field<CoverageRow>> fields();
};

struct SignoffRow : record::ByName {
  std::string result{};
  std::string exclude{};
  double pair_coverage = NAN;
  double reach_coverage = NAN;

  static constexpr const char* kDescription = "The result of the sign-off";
  static std::vector<record::Field<SignoffRow>> fields();
};

struct TimedPairRow : record::ByName {
  std::string source;
  std::string target;
  std::int64_t rail = 0;
  double bytes_per_s = NAN;

  static constexpr const char* kDescription = "The pairs that were timed with no load on their way";
  static std::vector<record::Field<TimedPairRow>> fields() {
    using Row = TimedPairRow;
    return {{"source", "", "Host that sent", &Row::source},
            {"target", "", "Host that received", &Row::target},
            {"rail", "", "The rail's number, from 0", &Row::rail},
            {"bytes_per_s", "bytes/s", "The rate of the pair's best flow", &Row::bytes_per_s}};
  }
};

}  // namespace stallmap::validate
