#include "world/datagram.hpp"

#include <net/if.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <random>

#include "record/packing.hpp"

namespace stallmap::world {

SocketAddress::SocketAddress(Endpoint endpoint) {
  const auto take = [&](const auto& address) { std::memcpy(&storage, &address, size = sizeof address); };
  if (endpoint.link_local == 0) {
    take(sockaddr_in{
        .sin_family = AF_INET, .sin_port = endpoint.port, .sin_addr = {endpoint.address}, .sin_zero = {}});
    return;
  }
  sockaddr_in6 address{};
  address.sin6_family = AF_INET6;
  address.sin6_port = endpoint.port;
  address.sin6_addr.s6_addr[0] = 0xfe;
  address.sin6_addr.s6_addr[1] = 0x80;
  std::memcpy(&address.sin6_addr.s6_addr[8], &endpoint.link_local, 8);
  take(address);
}

Endpoint SocketAddress::endpoint() const {
  if (storage.ss_family == AF_INET) {
    const auto* address = reinterpret_cast<const sockaddr_in*>(&storage);
    return {address->sin_addr.s_addr, address->sin_port};
  }
  const auto* address = reinterpret_cast<const sockaddr_in6*>(&storage);
  Endpoint found{.port = address->sin6_port};
  std::memcpy(&found.link_local, &address->sin6_addr.s6_addr[8], 8);
  return found;
}

std::string new_token() {
  std::random_device entropy;
  return record::pack(std::array{entropy(), entropy(), entropy(), entropy()});
}

int open_socket(int type, Endpoint like) {
  return ::socket(like.link_local != 0 ? AF_INET6 : AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

Endpoint bind_socket(const base::FileDescriptor& socket, Endpoint at, const std::string& interface) {
  // Before Linux 5.7 this needs a privilege. The address alone then chooses the NIC, as routing allows.
  if (!interface.empty()) {
    ::setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, interface.c_str(),
                 static_cast<socklen_t>(interface.size()));
  }
  at.port = 0;
  SocketAddress own(at);
  // This too binds the socket to the interface, and needs no privilege.
  if (at.link_local != 0)
    reinterpret_cast<sockaddr_in6*>(own.get())->sin6_scope_id = ::if_nametoindex(interface.c_str());
  if (::bind(socket.get(), own.get(), own.size) != 0 || ::getsockname(socket.get(), own.get(), &own.size) != 0)
    return {};
  at.port = own.endpoint().port;
  return at;
}

std::string Contact::pack(const std::string& host, Endpoint socket, const std::vector<Interface>& own) {
  std::string bytes = record::pack_text(host) + record::pack(socket.port);
  std::size_t count = 0;
  for (const Interface& interface : own) {
    if (!interface.internal && count++ < kMostAddresses) bytes += record::pack(interface.address);
  }
  return bytes;
}

Contact Contact::unpack(std::string_view packed, std::string_view own_host, const std::vector<Interface>& own) {
  record::Unpacker fields(packed);
  Contact contact{std::string(fields.take_text()), {}};
  const auto port = fields.take<std::uint16_t>();
  if (contact.host == own_host) contact.endpoints.push_back({htonl(INADDR_LOOPBACK), port});
  while (contact.host != own_host && !fields.empty()) {
    const auto address = fields.take<std::uint32_t>();
    const bool stays_here = std::ranges::any_of(own, [&](const Interface& interface) {
      return ((interface.address ^ address) & (interface.internal ? interface.netmask : ~0U)) == 0;
    });
    if (!stays_here) contact.endpoints.push_back({address, port});
  }
  return contact;
}

std::uint32_t listening_address(bool one_node) {
  return htonl(one_node ? INADDR_LOOPBACK : INADDR_ANY);
}

DatagramSocket::DatagramSocket(std::string token, Endpoint at, const std::string& interface)
    : token_(std::move(token)),
      socket_(open_socket(SOCK_DGRAM, at)),
      endpoint_(bind_socket(socket_, at, interface)) {
  // Without this, Linux reports no error for a datagram that it drops for want of room.
  const int on = 1;
  if (!interface.empty() && at.link_local == 0)
    ::setsockopt(socket_.get(), IPPROTO_IP, IP_RECVERR, &on, sizeof on);
}

bool DatagramSocket::send(Endpoint to, std::string_view body) const {
  if (endpoint_.port == 0 || to.port == 0) return false;
  // Reports about earlier datagrams would fail this one, and fill the socket's buffer.
  for (msghdr report{}; ::recvmsg(socket_.get(), &report, MSG_ERRQUEUE) >= 0;) {
  }
  const std::string bytes = token_ + std::string(body);
  SocketAddress target(to);
  return ::sendto(socket_.get(), bytes.data(), bytes.size(), 0, target.get(), target.size) >= 0;
}

void DatagramSocket::send(const Contact& to, std::string_view body) const {
  for (const Endpoint& endpoint : to.endpoints) send(endpoint, body);
}

std::optional<Datagram> DatagramSocket::receive(base::Seconds patience) const {
  pollfd ready{socket_.get(), POLLIN, 0};
  ::poll(&ready, 1, static_cast<int>(std::ceil(patience.count() * 1000)));
  std::array<char, 1400> buffer{};
  SocketAddress source;
  const ssize_t got = ::recvfrom(socket_.get(), buffer.data(), buffer.size(), 0, source.get(), &source.size);
  const std::string_view bytes(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  if (!bytes.starts_with(token_)) return std::nullopt;
  return Datagram{source.endpoint(), std::string(bytes.substr(token_.size()))};
}

}  // namespace stallmap::world
