#pragma once

#include <list>

#include "collectives/links/pass.hpp"
#include "collectives/links/rail_plan.hpp"

namespace stallmap::links {

/// A job's rails: their passes, the wires of those, and what is known of their paths. All of it is collective.
class RailSet {
 public:
  struct Setup {
    std::vector<RailPortRow> ports;
    device::Device* host = nullptr;
    device::Device* gpu = nullptr;
    base::Bytes capacity = 0;
    /// The rounds for a rail of so many nodes.
    std::function<std::vector<int>(int nodes)> rounds{};
    bool may_use_mpi = true;  ///< for a node's only port
  };

  RailSet(session::Session& session, Setup setup);

  /// Whether a rail of such ports is tested from that memory at all.
  [[nodiscard]] bool applies(const std::string& memory, const RailPortRow& port) const;
  /// Checks the paths of each rail from that memory, and connects it. One that cannot be tested is marked as
  /// skipped. NCCL comes last, since it must be spared what the others have found dead.
  std::vector<LinkPass*> open(const std::string& memory);
  /// After transfers were given up.
  void settle(LinkPass& pass, const std::vector<HostPair>& lost);
  /// Greets anew on every rail that can be given up. Returns whether that found a path newly dead.
  bool finds_new_faults();
  void close();

  /// Of this rank; empty if it takes no part. Verbs has memory of its own.
  const transport::Buffers& buffers_for(const LinkPass& pass);
  /// Whether no port is down and no path is dead.
  [[nodiscard]] bool is_whole() const;

 private:
  /// Why the rail cannot be tested from that memory; empty if `pass` is now planned.
  std::string plan(LinkPass& pass, std::int64_t rail);
  /// The same, for finding the nodes that take part.
  std::string seat(LinkPass& pass, std::int64_t rail);
  void check_plain_rail(LinkPass& pass);
  void connect_verbs(LinkPass& pass);
  void connect_nccl(const std::vector<LinkPass*>& passes);
  /// The one that speaks for the rail's paths. Null if there is none yet.
  LinkPass* first_on(std::int64_t rail);
  void store();

  session::Session* session_;
  world::World* world_;
  Setup setup_;
  std::int64_t rails_;
  std::map<std::string, transport::Buffers> buffers_;  ///< by memory
  std::list<LinkPass> passes_;
  std::vector<OpenedPortRow> opened_;  ///< on rank 0
};

}  // namespace stallmap::links
