#include "simulated/nccl/socket.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <sstream>

#include "simulated/nccl/failure.hpp"

namespace stallmap::simulated::nccl {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// A list of prefixes; a leading ^ excludes them, and = makes them whole names.
bool is_picked(std::string_view name, std::string list) {
  const bool excludes = list.starts_with('^');
  if (excludes) list.erase(0, 1);
  const bool exact = list.starts_with('=');
  if (exact) list.erase(0, 1);
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries, entry, ',');) {
    if (exact ? name == entry : name.starts_with(entry)) return !excludes;
  }
  return excludes;
}

sockaddr_in own_address() {
  std::string list = variable("NCCL_SOCKET_IFNAME");
  const bool several_nodes = variable("OMPI_COMM_WORLD_SIZE") != variable("OMPI_COMM_WORLD_LOCAL_SIZE") ||
                             std::atoi(variable("SLURM_STEP_NUM_NODES").c_str()) > 1;
  if (list.empty()) list = several_nodes ? "^lo,docker,virbr" : "=lo";
  ifaddrs* first = nullptr;
  ::getifaddrs(&first);
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET &&
        (entry->ifa_flags & IFF_UP) != 0 && is_picked(entry->ifa_name, list)) {
      return *reinterpret_cast<const sockaddr_in*>(entry->ifa_addr);
    }
  }
  throw Error{ncclInternalError, "Bootstrap : no socket interface found"};
}

[[noreturn]] void fail(ncclResult_t code, const std::string& what) {
  throw Error{code, what + ": " + std::strerror(errno)};
}

int new_socket() {
  return ::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

}  // namespace

Socket::Socket(int file) : file_(file) {
  const int on = 1;
  if (is_open()) ::setsockopt(file_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Socket::~Socket() {
  if (is_open()) ::close(file_);
}

Socket Socket::listen() {
  const sockaddr_in address = own_address();
  Socket socket(new_socket());
  if (::bind(socket.file_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.file_, SOMAXCONN) != 0) {
    fail(ncclSystemError, "cannot listen");
  }
  return socket;
}

Socket Socket::connect(const sockaddr_in& address) {
  Socket socket(new_socket());
  if (::connect(socket.file_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno != EINPROGRESS) {
    fail(ncclSystemError, "cannot connect");
  }
  return socket;
}

Socket Socket::accept() const {
  return Socket(::accept4(file_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

sockaddr_in Socket::address() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  ::getsockname(file_, reinterpret_cast<sockaddr*>(&address), &size);
  return address;
}

std::size_t Socket::send_some(const void* data, std::size_t size) const {
  const ssize_t sent = ::send(file_, data, size, MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN && errno != EINTR) fail(ncclRemoteError, "cannot send to a peer");
  return sent < 0 ? 0 : static_cast<std::size_t>(sent);
}

std::size_t Socket::receive_some(void* data, std::size_t size) const {
  const ssize_t received = ::recv(file_, data, size, 0);
  if (received == 0) throw Error{ncclRemoteError, "Connection closed by remote peer"};
  if (received < 0 && errno != EAGAIN && errno != EINTR) fail(ncclRemoteError, "cannot receive from a peer");
  return received < 0 ? 0 : static_cast<std::size_t>(received);
}

void Socket::send_all(const void* data, std::size_t size, const std::atomic<bool>& aborted) const {
  pollfd ready{file_, POLLOUT, 0};
  for (std::size_t done = 0; done < size;
       done += send_some(static_cast<const char*>(data) + done, size - done)) {
    await_sockets({&ready, 1}, aborted);
  }
}

void Socket::receive_all(void* data, std::size_t size, const std::atomic<bool>& aborted) const {
  pollfd ready{file_, POLLIN, 0};
  for (std::size_t done = 0; done < size; done += receive_some(static_cast<char*>(data) + done, size - done)) {
    await_sockets({&ready, 1}, aborted);
  }
}

void await_sockets(std::span<pollfd> sockets, const std::atomic<bool>& aborted) {
  constexpr int kMilliseconds = 20;
  if (aborted) throw Aborted{};
  ::poll(sockets.data(), sockets.size(), kMilliseconds);
}

}  // namespace stallmap::simulated::nccl
