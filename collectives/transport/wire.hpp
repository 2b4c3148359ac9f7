#pragma once

#include <memory>

#include "collectives/transport/backend.hpp"
#include "world/datagram.hpp"

namespace stallmap::transport {

/// Transfers to and from one partner at a time. They run one after another, in the order given.
class Wire : base::Immovable {
 public:
  /// Gives up whatever is in flight.
  virtual ~Wire() = default;

  /// From now on the partner is that place in the group, which must call this too.
  virtual void meet(int place) = 0;
  virtual void send(base::Bytes size) = 0;
  virtual void receive(base::Bytes size) = 0;
  /// Whether all transfers have ended. They may advance only while this is called.
  virtual bool idle() = 0;
  /// Collective over the group.
  virtual void close() {}

  /// How many round trips to time together, so that starting them costs little beside their latency.
  [[nodiscard]] virtual int round_trips_at_once() const { return 1; }
};

/// MPI chooses the NIC.
std::unique_ptr<Wire> open_mpi_wire(world::World& world, const Group& group, const Buffers& buffers);

// These are collective over the whole job, and return null on a rank whose group is empty.

/// TCP through one interface, which has that address. MPI's own TCP spreads a message over all interfaces.
std::unique_ptr<Wire> connect_tcp_wire(world::World& world, const Group& group, const Buffers& buffers,
                                       const std::string& interface, std::uint32_t address);
/// NCCL's settings choose the NIC.
std::unique_ptr<Wire> connect_nccl_wire(world::World& world, const Group& group, const Buffers& buffers);

}  // namespace stallmap::transport
