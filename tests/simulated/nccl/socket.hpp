#pragma once

#include <netinet/in.h>
#include <poll.h>

#include <atomic>
#include <span>
#include <utility>

namespace stallmap::simulated::nccl {

/// A TCP socket that never blocks. Functions throw an Error if the connection breaks.
class Socket {
 public:
  Socket() = default;
  Socket(Socket&& other) noexcept : file_(std::exchange(other.file_, -1)) {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(file_, other.file_);
    return *this;
  }
  ~Socket();

  /// On the interface that NCCL_SOCKET_IFNAME picks. Without that, on loopback unless the launcher says that
  /// the job has several nodes.
  static Socket listen();
  static Socket connect(const sockaddr_in& address);
  /// Not open if nobody is waiting.
  [[nodiscard]] Socket accept() const;

  [[nodiscard]] bool is_open() const { return file_ >= 0; }
  [[nodiscard]] int file() const { return file_; }
  [[nodiscard]] sockaddr_in address() const;

  /// Each returns how many bytes it moved.
  std::size_t send_some(const void* data, std::size_t size) const;
  std::size_t receive_some(void* data, std::size_t size) const;

  void send_all(const void* data, std::size_t size, const std::atomic<bool>& aborted) const;
  void receive_all(void* data, std::size_t size, const std::atomic<bool>& aborted) const;

 private:
  explicit Socket(int file);
  int file_ = -1;
};

/// Sleeps until a socket is ready, or for a moment. Throws Aborted.
void await_sockets(std::span<pollfd> sockets, const std::atomic<bool>& aborted);

}  // namespace stallmap::simulated::nccl
