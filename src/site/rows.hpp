#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::site {

inline constexpr const char* kCablingProbe = "cabling";

inline constexpr const char* kTopologyProbe = "topology";

struct LeafRow : record::ByName {
  std::string host{};
  std::string leaf{};

  static constexpr const char* kDescription = "The leaf switch or block of each node, as the topology says";
  static std::vector<record::Field<LeafRow>> fields();
};

struct SwitchRow : record::ByName {
  std::string name{};
  std::int64_t level = 0;
  std::string nodes{};
  std::string children{};

  static constexpr const char* kDescription = "Each switch or block";
  static std::vector<record::Field<SwitchRow>> fields();
};

struct TopologyRow : record::ByName {
  std::int64_t nodes = 0;
  std::int64_t leaves = 0;
  std::int64_t upper_switches = 0;
  std::int64_t roots = 0;
  std::string kind{};

  static constexpr const char* kDescription = "The size of the topology";
  static std::vector<record::Field<TopologyRow>> fields();
};

struct CableRow : record::ByName {
  std::string host{};
  std::string nic{};
  std::string guid{};
  std::string leaf{};
  std::string leaf_guid{};
  std::int64_t leaf_port = 0;
  std::string link{};

  static constexpr const char* kDescription = "The switch port of each host port, from ibnetdiscover";
  static std::vector<record::Field<CableRow>> fields();
};

struct TrunkRow : record::ByName {
  std::string switch_guid{};
  std::int64_t port = 0;
  std::string peer{};
  std::int64_t peer_port = 0;
  std::string link{};

  static constexpr const char* kDescription = "The cables from leaves to other switches, from ibnetdiscover";
  static std::vector<record::Field<TrunkRow>> fields();
};

}  // namespace stallmap::site
