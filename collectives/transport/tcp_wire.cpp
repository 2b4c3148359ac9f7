#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <deque>
#include <list>

#include "collectives/transport/wire.hpp"
#include "record/packing.hpp"

namespace stallmap::transport {
namespace {

using Socket = std::unique_ptr<base::FileDescriptor>;

bool would_block() {
  return errno == EAGAIN || errno == EINTR || errno == EINPROGRESS;
}

class TcpWire final : public Wire {
 public:
  TcpWire(world::World& world, Group group, Buffers buffers, std::string interface, std::uint32_t address,
          std::string token)
      : world_(&world),
        group_(std::move(group)),
        buffers_(std::move(buffers)),
        interface_(std::move(interface)),
        token_(std::move(token)),
        own_{address} {
    listener_ = bound_socket(own_);
    if (::listen(listener_->get(), 16) != 0) fail("listen");
  }

  [[nodiscard]] world::Endpoint endpoint() const { return own_; }
  void set_endpoints(std::vector<world::Endpoint> endpoints) { endpoints_ = std::move(endpoints); }

  void meet(int place) override {
    connection_.reset();
    group_.place < place ? call(endpoints_.at(static_cast<std::size_t>(place))) : answer();
    const int on = 1;
    ::setsockopt(connection_->get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }

  void send(base::Bytes size) override { queued_.emplace_back(true, size); }
  void receive(base::Bytes size) override { queued_.emplace_back(false, size); }

  bool idle() override {
    // A piece that stays in the cache spares the CPU, which must not be what is measured.
    const base::Bytes piece = std::min(buffers_.capacity, base::kMiB);
    while (!queued_.empty()) {
      auto& [sends, left] = queued_.front();
      const ssize_t moved =
          sends ? ::send(connection_->get(), buffers_.send->data(), std::min(left, piece), MSG_NOSIGNAL)
                : ::recv(connection_->get(), buffers_.receive->data(), std::min(left, piece), 0);
      if (moved < 0 && would_block()) return false;
      if (moved == 0) throw base::MeasurementError("its partner closed the connection on " + interface_);
      if (moved < 0) fail(sends ? "send" : "receive");
      left -= static_cast<base::Bytes>(moved);
      if (left == 0) queued_.pop_front();
    }
    return true;
  }

 private:
  [[noreturn]] void fail(const char* what) const {
    throw base::MeasurementError(fmt::format("cannot {} on {}: {}", what, interface_, base::errno_text(errno)));
  }

  Socket bound_socket(world::Endpoint& at) const {
    auto socket = std::make_unique<base::FileDescriptor>(
        ::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    at = world::bind_socket(*socket, at.address, interface_);
    if (at.port == 0) fail("open a socket");
    return socket;
  }

  void call(world::Endpoint partner) {
    world::Endpoint from{own_.address};
    connection_ = bound_socket(from);
    const sockaddr_in target = partner.socket_address();
    if (::connect(connection_->get(), reinterpret_cast<const sockaddr*>(&target), sizeof target) != 0 &&
        !would_block())
      fail("connect");
    world_->wait("a TCP connection", world::WaitOn::peers, [&] {
      const bool sent = ::send(connection_->get(), token_.data(), token_.size(), MSG_NOSIGNAL) > 0;
      if (!sent && !would_block()) fail("connect");
      return base::Poll{.done = sent};
    });
  }

  /// Anyone can connect, so only the caller who begins with the job's token is kept.
  void answer() {
    std::list<Socket> callers;
    world_->wait("a TCP connection", world::WaitOn::peers, [&] {
      callers.push_back(std::make_unique<base::FileDescriptor>(
          ::accept4(listener_->get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)));
      if (!callers.back()->valid()) callers.pop_back();
      if (callers.size() > 16) callers.pop_front();
      for (Socket& caller : callers) {
        std::string start(token_.size(), '\0');
        if (::recv(caller->get(), start.data(), start.size(), MSG_PEEK) < std::ssize(start) || start != token_)
          continue;
        ::recv(caller->get(), start.data(), start.size(), 0);
        connection_ = std::move(caller);
        break;
      }
      return base::Poll{.done = connection_ != nullptr};
    });
  }

  world::World* world_;
  Group group_;
  Buffers buffers_;
  std::string interface_;
  std::string token_;
  world::Endpoint own_;
  std::vector<world::Endpoint> endpoints_;
  Socket listener_;
  Socket connection_;
  std::deque<std::pair<bool, base::Bytes>> queued_;
};

}  // namespace

std::unique_ptr<Wire> connect_tcp_wire(world::World& world, const Group& group, const Buffers& buffers,
                                       const std::string& interface, std::uint32_t address) {
  const std::string token = world.broadcast(world::new_token());
  auto wire = group.ranks.empty() ? nullptr
                                  : std::make_unique<TcpWire>(world, group, buffers, interface, address, token);
  const std::vector<std::string> all = world.all_gather(wire ? record::pack(wire->endpoint()) : "");
  std::vector<world::Endpoint> endpoints;
  endpoints.reserve(group.ranks.size());
  for (const int rank : group.ranks)
    endpoints.push_back(record::Unpacker(all.at(static_cast<std::size_t>(rank))).take<world::Endpoint>());
  if (wire) wire->set_endpoints(std::move(endpoints));
  return wire;
}

}  // namespace stallmap::transport
