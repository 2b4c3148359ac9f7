#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/record.hpp"

// fields() describes each column.
namespace stallmap::hang {

inline constexpr const char* kHangProbe = "hang";

namespace state {
inline constexpr const char* kRunning = "running";
inline constexpr const char* kStopped = "stopped";
inline constexpr const char* kEnded = "ended";
inline constexpr const char* kSilent = "silent";
}  // namespace state

struct StillRow : record::ByName {
  std::int64_t rank = 0;
  std::string host{};
  std::string state = state::kRunning;
  std::string doing{};
  std::int64_t in_storage = 0;
  std::int64_t holds_interpreter = 0;
  double still_seconds = NAN;
  double busy_cpus = NAN;
  std::int64_t steps = -1;
  std::string down_ports{};
  std::string stack{};
  std::string worker_stack{};

  static constexpr const char* kDescription = "Each rank of a job that stands still";
  static std::vector<record::Field<StillRow>> fields();
};

struct OpenCallRow : record::ByName {
  std::int64_t rank = 0;
  std::string group{};
  std::int64_t sequence = 0;
  std::string operation{};
  std::int64_t peer = -1;
  std::int64_t elements = -1;
  std::string backend{};
  std::int64_t started = 0;
  std::int64_t retired = 0;
  double timeout_seconds = 0;

  static constexpr const char* kDescription =
      "Each rank's calls that have not ended, in order, or else its last call";
  static std::vector<record::Field<OpenCallRow>> fields();
};

struct ProgressRow : record::ByName {
  std::int64_t rank = 0;
  std::string group{};
  std::int64_t entered = 0;
  std::int64_t finished = 0;

  static constexpr const char* kDescription = "How far each rank has come in each process group";
  static std::vector<record::Field<ProgressRow>> fields();
};

struct MembersRow : record::ByName {
  std::string group{};
  std::string description{};
  std::string ranks{};
  std::int64_t listed = 1;

  static constexpr const char* kDescription = "The process groups";
  static std::vector<record::Field<MembersRow>> fields();
};

struct OriginRow : record::ByName {
  std::string cause{};
  std::int64_t rank = -1;
  std::string host{};
  std::string operation{};
  std::string group{};
  std::int64_t sequence = -1;
  std::int64_t steps = -1;
  std::int64_t stack_rank = -1;
  std::string stack{};
  std::int64_t other_rank = -1;
  std::string other_stack{};

  static constexpr const char* kDescription =
      "The origins of a hang: the ranks that the others wait for, and why";
  static std::vector<record::Field<OriginRow>> fields();
};

/// All that is known of a job that stands still.
struct Scene {
  std::vector<StillRow> ranks;
  std::vector<OpenCallRow> calls;
  std::vector<ProgressRow> progress;
  std::vector<MembersRow> groups;

  void store(record::ProbeRecord& probe) const;
  /// Adds what a record has stored.
  void add(const record::RunRecord& record);
};

/// The name under which the messages from one rank to another are counted.
std::string channel_name(const std::string& group, std::int64_t from, std::int64_t to);

}  // namespace stallmap::hang
