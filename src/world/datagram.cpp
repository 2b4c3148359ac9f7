#include "world/datagram.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cmath>
#include <memory>
#include <random>

#include "record/packing.hpp"

namespace stallmap::world {

sockaddr_in Endpoint::socket_address() const {
  return {.sin_family = AF_INET, .sin_port = port, .sin_addr = {address}, .sin_zero = {}};
}

std::map<std::string, std::uint32_t> interface_addresses() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, ::freeifaddrs);
  std::map<std::string, std::uint32_t> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    if ((entry->ifa_flags & IFF_UP) == 0 || (entry->ifa_flags & IFF_LOOPBACK) != 0) continue;
    addresses.emplace(entry->ifa_name, reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr);
  }
  return addresses;
}

std::string new_token() {
  std::random_device entropy;
  return record::pack(std::array{entropy(), entropy(), entropy(), entropy()});
}

Endpoint bind_socket(const base::FileDescriptor& socket, std::uint32_t address, const std::string& interface) {
  // Before Linux 5.7 this needs a privilege. The address alone then chooses the NIC, as routing allows.
  if (!interface.empty()) {
    ::setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, interface.c_str(),
                 static_cast<socklen_t>(interface.size()));
  }
  sockaddr_in own = Endpoint{address}.socket_address();
  socklen_t size = sizeof own;
  auto* generic = reinterpret_cast<sockaddr*>(&own);
  if (::bind(socket.get(), generic, size) != 0 || ::getsockname(socket.get(), generic, &size) != 0) return {};
  return {address, own.sin_port};
}

std::string Contact::pack(const std::string& host, Endpoint socket) {
  constexpr std::size_t kMostAddresses = 12;
  std::string bytes = record::pack_text(host) + record::pack(socket.port);
  std::size_t count = 0;
  for (const auto& entry : interface_addresses()) {
    if (count++ < kMostAddresses) bytes += record::pack(entry.second);
  }
  return bytes;
}

Contact Contact::unpack(std::string_view packed, std::string_view own_host) {
  record::Unpacker fields(packed);
  Contact contact{std::string(fields.take_text()), {}};
  const auto port = fields.take<std::uint16_t>();
  if (contact.host == own_host) contact.endpoints.push_back({htonl(INADDR_LOOPBACK), port});
  while (contact.host != own_host && !fields.empty())
    contact.endpoints.push_back({fields.take<std::uint32_t>(), port});
  return contact;
}

std::uint32_t listening_address(bool one_node) {
  return htonl(one_node ? INADDR_LOOPBACK : INADDR_ANY);
}

DatagramSocket::DatagramSocket(std::string token, std::uint32_t address, const std::string& interface)
    : token_(std::move(token)),
      socket_(::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
      endpoint_(bind_socket(socket_, address, interface)) {}

void DatagramSocket::send(Endpoint to, std::string_view body) const {
  if (endpoint_.port == 0 || to.port == 0) return;
  const std::string bytes = token_ + std::string(body);
  const sockaddr_in target = to.socket_address();
  ::sendto(socket_.get(), bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr*>(&target),
           sizeof target);
}

void DatagramSocket::send(const Contact& to, std::string_view body) const {
  for (const Endpoint& endpoint : to.endpoints) send(endpoint, body);
}

std::optional<Datagram> DatagramSocket::receive(base::Seconds patience) const {
  pollfd ready{socket_.get(), POLLIN, 0};
  ::poll(&ready, 1, static_cast<int>(std::ceil(patience.count() * 1000)));
  std::array<char, 1400> buffer{};
  sockaddr_in source{};
  socklen_t size = sizeof source;
  const ssize_t got =
      ::recvfrom(socket_.get(), buffer.data(), buffer.size(), 0, reinterpret_cast<sockaddr*>(&source), &size);
  const std::string_view bytes(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  if (!bytes.starts_with(token_)) return std::nullopt;
  return Datagram{{source.sin_addr.s_addr, source.sin_port}, std::string(bytes.substr(token_.size()))};
}

}  // namespace stallmap::world
