#pragma once

#include <map>
#include <vector>

#include "simulated/nccl/socket.hpp"

namespace stallmap::simulated::nccl {

struct Member {
  sockaddr_in address;
  std::size_t host;  ///< a hash of NCCL_HOSTID, or else of the host's name
  int gpu;
  int version;
};

/// What both ends of a transfer must agree on.
struct Signature {
  std::size_t count = 0;
  int kind = 0;
  int type = 0;
  int reduction = 0;
  int root = 0;
  bool operator==(const Signature&) const = default;
};

/// Transfers match in order within each channel.
enum class Channel { collective, point_to_point, set_up };

struct Transfer {
  int peer;
  bool sends;
  void* data;
  std::size_t size;
  Signature signature;
};

/// One rank's connections to the others, each made at its first use. Only one thread may use it at a time.
class Mesh {
 public:
  /// Moves all at once, no faster than the model allows. A point-to-point send ends only when it is received,
  /// however small it is.
  void exchange(Channel channel, const std::vector<Transfer>& transfers);

  [[nodiscard]] int size() const { return static_cast<int>(members.size()); }
  [[nodiscard]] const Member& member(int at) const { return members.at(static_cast<std::size_t>(at)); }
  /// Sleeps until the abort, and throws Aborted.
  [[noreturn]] void stall() const;

  Socket listener;
  std::vector<Member> members;
  int rank = 0;
  std::atomic<bool> aborted = false;

 private:
  using Key = std::pair<int, Channel>;  ///< the peer comes first

  /// Null while the sender has not connected.
  const Socket* socket_for(Channel channel, const Transfer& transfer);
  [[nodiscard]] double seconds_for(const std::vector<Transfer>& transfers) const;

  std::map<Key, Socket> outgoing_;
  std::map<Key, Socket> incoming_;
};

}  // namespace stallmap::simulated::nccl
