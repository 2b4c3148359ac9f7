#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "world/interfaces.hpp"

// Sockets beside MPI, for what MPI cannot do: be given up, be tied to one NIC, or answer while it is blocked.
namespace stallmap::world {

/// In network byte order.
struct Endpoint {
  std::uint32_t address = 0;
  std::uint16_t port = 0;
  /// If not 0, the second half of an fe80:: address, which is used in place of the IPv4 one.
  std::uint64_t link_local = 0;
};

/// An endpoint as the kernel takes it.
struct SocketAddress {
  SocketAddress() = default;
  explicit SocketAddress(Endpoint endpoint);
  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] Endpoint endpoint() const;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

/// A secret that the ranks of one job share, so that they can ignore anyone else.
std::string new_token();

/// A socket of that type that never blocks, for endpoints like `like`.
int open_socket(int type, Endpoint like);

/// Binds a socket to a free port at that address, and to `interface` if one is named and the kernel allows it.
/// The port is 0 if that failed.
Endpoint bind_socket(const base::FileDescriptor& socket, Endpoint at, const std::string& interface);

/// How to reach a rank's socket.
struct Contact {
  /// A node's best. Rank 0 would otherwise fill its table of neighbours with each node's every rail.
  static constexpr std::size_t kMostAddresses = 3;
  std::string host;
  std::vector<Endpoint> endpoints;

  /// What a rank tells the others about its socket.
  static std::string pack(const std::string& host, Endpoint socket, const std::vector<Interface>& own);
  /// On the contact's own host, only loopback is used. Elsewhere, an address that this node has too is left
  /// out: it would bring the job's token to whoever has that port here.
  static Contact unpack(std::string_view packed, std::string_view own_host, const std::vector<Interface>& own);
};

/// Where a job's sockets listen: on loopback, if all its ranks are on one node.
std::uint32_t listening_address(bool one_node);

struct Datagram {
  Endpoint from;
  std::string body;
};

/// UDP that never blocks and never throws: any datagram may be lost, so callers repeat themselves.
class DatagramSocket {
 public:
  DatagramSocket(std::string token, Endpoint at, const std::string& interface = "");

  [[nodiscard]] Endpoint endpoint() const { return endpoint_; }
  /// Whether it left this node. It does not if, for one, the table of neighbours is full.
  bool send(Endpoint to, std::string_view body) const;
  void send(const Contact& to, std::string_view body) const;
  /// The next datagram that bears the token, if one comes in time.
  [[nodiscard]] std::optional<Datagram> receive(base::Seconds patience) const;

 private:
  std::string token_;
  base::FileDescriptor socket_;
  Endpoint endpoint_;
};

}  // namespace stallmap::world
