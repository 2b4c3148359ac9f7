#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "world/datagram.hpp"

namespace stallmap::world {

struct Message {
  int source = 0;
  std::string body;
};

/// Messages between ranks over TCP, on one network of the job's own choice. MPI spreads its messages over the
/// very ports that are under test, and hangs or aborts when one of them dies. Nothing here blocks, and messages
/// advance only during calls.
class ControlLine : base::Immovable {
 public:
  ControlLine(std::string token, int rank);

  /// Where it listens. The port is 0 if it cannot.
  [[nodiscard]] Endpoint endpoint() const { return own_; }
  /// By rank. It drops what has not been sent.
  void set_peers(std::vector<Endpoint> peers);

  void send(int destination, int tag, const std::string& body);
  std::optional<Message> receive(int tag);
  /// Whether all that was sent has left this rank.
  bool flushed();

 private:
  struct Outgoing {
    std::unique_ptr<base::FileDescriptor> socket{};
    std::string queued{};
    std::size_t written = 0;  ///< of those
    bool began = false;       ///< a connection that has carried something cannot be replaced
    base::TimePoint next_call{};
  };
  struct Incoming {
    std::unique_ptr<base::FileDescriptor> socket{};
    std::string bytes{};
    bool trusted = false;  ///< it began with the job's token
  };

  /// Whether nothing is left.
  bool write(int destination, Outgoing& line);
  /// Whether the connection goes on.
  bool read(Incoming& line);
  void watch(int socket) const;

  std::string token_;
  int rank_;
  base::FileDescriptor listener_;
  base::FileDescriptor events_;
  Endpoint own_;
  std::vector<Endpoint> peers_;
  std::map<int, Outgoing> outgoing_;     ///< by rank
  std::vector<int> unsent_;              ///< the ranks for which something is queued
  std::map<int, Incoming> incoming_;     ///< by socket
  std::multimap<int, Message> arrived_;  ///< by tag
};

}  // namespace stallmap::world
