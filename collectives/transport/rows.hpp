#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::transport {

inline constexpr const char* kTransportProbe = "transport";

struct TransportRow : record::ByName {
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
  static std::vector<record::Field<TransportRow>> fields();
};

struct HostTransportRow : record::ByName {
  std::string host{};
  std::string within_node{};
  std::string between_nodes{};
  std::string gpudirect_rdma{};
  std::string nvls{};

  static constexpr const char* kDescription = "The transports that NCCL used on each host";
  static std::vector<record::Field<HostTransportRow>> fields();
};

}  // namespace stallmap::transport
