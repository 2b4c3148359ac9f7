#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/files.hpp"

// Sockets beside MPI, for what MPI cannot do: be given up, be tied to one NIC, or answer while it is blocked.
namespace stallmap::world {

/// IPv4, in network byte order.
struct Endpoint {
  std::uint32_t address = 0;
  std::uint16_t port = 0;

  [[nodiscard]] sockaddr_in socket_address() const;
};

/// The first address of each interface that is up, by name. Loopback is left out.
std::map<std::string, std::uint32_t> interface_addresses();

/// A secret that the ranks of one job share, so that they can ignore anyone else.
std::string new_token();

/// Binds a socket to a free port at `address`, and to `interface` if one is named and the kernel allows it.
/// The port is 0 if that failed.
Endpoint bind_socket(const base::FileDescriptor& socket, std::uint32_t address, const std::string& interface);

/// How to reach a rank's socket.
struct Contact {
  std::string host;
  std::vector<Endpoint> endpoints;

  /// What a rank tells the others about its socket.
  static std::string pack(const std::string& host, Endpoint socket);
  /// On the contact's own host, only loopback is used.
  static Contact unpack(std::string_view packed, std::string_view own_host);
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
  DatagramSocket(std::string token, std::uint32_t address, const std::string& interface = "");

  [[nodiscard]] Endpoint endpoint() const { return endpoint_; }
  void send(Endpoint to, std::string_view body) const;
  void send(const Contact& to, std::string_view body) const;
  /// The next datagram that bears the token, if one comes in time.
  [[nodiscard]] std::optional<Datagram> receive(base::Seconds patience) const;

 private:
  std::string token_;
  base::FileDescriptor socket_;
  Endpoint endpoint_;
};

}  // namespace stallmap::world
