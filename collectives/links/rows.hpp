#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "record/record.hpp"

namespace stallmap::links {

namespace link_word {
inline constexpr const char* kRails = "rails";
inline constexpr const char* kHost = "host";
inline constexpr const char* kGpu = "gpu";
inline constexpr const char* kGpuDirect =
    "gpudirect";  ///< GPU memory through verbs, where kGpu is through NCCL
inline constexpr const char* kVerbs = "verbs";
inline constexpr const char* kSend = "send";
inline constexpr const char* kReceive = "receive";
}  // namespace link_word

inline constexpr std::array kMemories{link_word::kHost, link_word::kGpuDirect, link_word::kGpu};

/// The probe that measures one rail from one kind of memory.
inline std::string link_probe(const std::string& memory, std::int64_t rail) {
  return memory + "_rail" + std::to_string(rail);
}
inline std::string loaded_probe(const std::string& memory) {
  return memory + "_loaded";
}

struct RailPortRow : record::ByName {
  std::int64_t rail = 0;
  std::string host{};
  std::string nic{};
  std::int64_t rdma = 0;
  std::string state{};
  double line_bytes_per_s = NAN;
  std::int64_t host_rank = -1;
  std::int64_t gpu_rank = -1;
  std::int64_t partners_asked = 0;
  std::int64_t gpudirect_rank = -1;
  std::string pci_address{};
  std::string gpu_pci_address{};
  std::int64_t numa_node = -1;
  std::string fabric{};
  std::int64_t confusable = 0;

  [[nodiscard]] std::int64_t driver(const std::string& memory) const {
    return memory == link_word::kGpu ? gpu_rank : memory == link_word::kGpuDirect ? gpudirect_rank : host_rank;
  }

  static constexpr const char* kDescription = "Each node's port on each rail";
  static std::vector<record::Field<RailPortRow>> fields();
};

struct DeadPathRow : record::ByName {
  std::int64_t rail = 0;
  std::string source{};
  std::string target{};

  static constexpr const char* kDescription = "Pairs that did not hear each other";
  static std::vector<record::Field<DeadPathRow>> fields();
};

struct LostTransferRow : record::ByName {
  std::int64_t rail = 0;
  std::string source{};
  std::string target{};

  static constexpr const char* kDescription = "Transfers that were given up, though the pair met again later";
  static std::vector<record::Field<LostTransferRow>> fields();
};

struct OpenedPortRow : record::ByName {
  std::int64_t rail = 0;
  std::string memory{};
  std::string host{};
  std::string how{};
  std::string problem{};

  static constexpr const char* kDescription = "How verbs drove each port, or why it could not";
  static std::vector<record::Field<OpenedPortRow>> fields();
};

/// A row of transfers sums up so many.
inline constexpr int kTransfersInRow = 5;

struct TransferRow : record::ByName {
  std::string source{};
  std::string target{};
  std::int64_t round = 0;
  std::int64_t alone = 0;
  std::int64_t bytes = 0;
  double least_seconds = NAN;
  double median_seconds = NAN;
  double most_seconds = NAN;
  double latency_seconds = NAN;
  double latency_p99_seconds = NAN;
  double least_latency_seconds = NAN;

  static constexpr const char* kDescription =
      "Timed transfers from one node to another, on one rail and from one kind of memory";
  static std::vector<record::Field<TransferRow>> fields();
};

struct PortUseRow : record::ByName {
  std::string host{};
  std::string nic{};
  std::int64_t sent_bytes = 0;
  std::int64_t received_bytes = 0;
  std::int64_t counted_sent_bytes = -1;
  std::int64_t counted_received_bytes = -1;
  std::string state_before{};
  std::string state_after{};
  double line_bytes_per_s = NAN;

  static constexpr const char* kDescription = "What each node sent and received, and what its port counted";
  static std::vector<record::Field<PortUseRow>> fields();
};

struct CounterRiseRow : record::ByName {
  std::string host{};
  std::string nic{};
  std::int64_t round = 0;
  std::string partner{};
  std::string counter{};
  std::int64_t increase = 0;

  static constexpr const char* kDescription = "Error, retransmission and congestion counters that rose";
  static std::vector<record::Field<CounterRiseRow>> fields();
};

struct LoadedSampleRow : record::ByName {
  std::string host{};
  std::string measure{};
  std::int64_t loaded = 0;
  std::int64_t bytes = 0;
  double seconds = NAN;

  static constexpr const char* kDescription =
      "Samples on a few nodes while the others were idle, or sent flat out";
  static std::vector<record::Field<LoadedSampleRow>> fields();
};

struct RailRateRow : record::ByName {
  std::string memory{};
  std::int64_t rail = 0;
  std::string nic{};
  std::string path{};
  std::string status{};
  std::string reason{};
  std::int64_t pairs = 0;
  double coverage = NAN;
  double bytes_per_s = NAN;
  double least_bytes_per_s = NAN;
  double host_bytes_per_s = NAN;
  double line_bytes_per_s = NAN;
  double latency_seconds = NAN;

  static constexpr const char* kDescription = "The results of each rail, from each kind of memory";
  static std::vector<record::Field<RailRateRow>> fields();
};

struct PairRateRow : record::ByName {
  std::string source{};
  std::string target{};
  std::string memory{};
  std::int64_t rail = 0;
  double bytes_per_s = NAN;
  double best_bytes_per_s = NAN;
  double latency_seconds = NAN;
  double latency_p99_seconds = NAN;

  static constexpr const char* kDescription = "The rate and latency of each pair of nodes, in each direction";
  static std::vector<record::Field<PairRateRow>> fields();
};

struct LinkRateRow : record::ByName {
  std::string host{};
  std::string memory{};
  std::int64_t rail = 0;
  std::string nic{};
  std::string direction{};
  std::int64_t partners = 0;
  double bytes_per_s = NAN;
  double of_typical = NAN;

  static constexpr const char* kDescription = "Each host's link in each direction";
  static std::vector<record::Field<LinkRateRow>> fields();
};

struct LoadImpactRow : record::ByName {
  std::string memory{};
  std::string measure{};
  std::int64_t bytes = 0;
  double idle_seconds = NAN;
  double loaded_seconds = NAN;
  double idle_p99_seconds = NAN;
  double loaded_p99_seconds = NAN;
  double impact = NAN;

  static constexpr const char* kDescription = "How much a loaded network slowed latency and a small all-reduce";
  static std::vector<record::Field<LoadImpactRow>> fields();
};

/// The name that most of the rail's nodes have for its port.
std::string usual_name(const std::vector<RailPortRow>& rail);

/// A table of the `rails` probe, by rail.
template <class Row>
std::map<std::int64_t, std::vector<Row>> rows_by_rail(const record::RunRecord& record, const char* table) {
  std::map<std::int64_t, std::vector<Row>> rails;
  for (const Row& row : record::stored_rows<Row>(record, link_word::kRails, table))
    rails[row.rail].push_back(row);
  return rails;
}

}  // namespace stallmap::links
