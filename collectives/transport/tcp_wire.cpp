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
  TcpWire(world::World& world, Group group, Buffers buffers, std::string interface, world::Endpoint address,
          std::string token)
      : world_(&world),
        group_(std::move(group)),
        buffers_(std::move(buffers)),
        interface_(std::move(interface)),
        token_(std::move(token)),
        own_(address) {
    listener_ = bound_socket(own_);
    if (own_.port == 0 || ::listen(listener_->get(), kMostCallers) != 0)
      throw base::MeasurementError(fmt::format("cannot listen on {}: {}", interface_, base::errno_text(errno)));
  }

  [[nodiscard]] world::Endpoint endpoint() const { return own_; }
  void set_endpoints(std::vector<world::Endpoint> endpoints) { endpoints_ = std::move(endpoints); }

  void meet(int place, const Meeting& meeting) override {
    connections_.clear();
    queued_.clear();
    lost_ = false;
    patience_ = std::min(meeting.patience, world_->timeout() / 3);
    moved_at_ = base::now();
    const std::size_t count = meeting.connections == Meeting::Connections::many ? kManyStreams : 1;
    // A call that was given up can still arrive, so each meeting has a greeting of its own.
    const std::string greeting =
        token_ + record::pack(std::min(place, group_.place)) + record::pack(++meetings_[place]);
    group_.place < place ? call(endpoints_.at(static_cast<std::size_t>(place)), count, greeting)
                         : answer(count, greeting);
    const int on = 1;
    for (const Socket& connection : connections_)
      ::setsockopt(connection->get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }

  void send(base::Bytes size) override { enqueue(true, size); }
  void receive(base::Bytes size) override { enqueue(false, size); }
  [[nodiscard]] bool lost() const override { return lost_; }

  bool idle() override {
    for (std::size_t blocked = 0; !lost_ && !queued_.empty(); turn_ = (turn_ + 1) % connections_.size()) {
      if (blocked == connections_.size()) return give_up_if_late();
      Transfer& next = queued_.front();
      const int socket = connections_[turn_ % connections_.size()]->get();
      const base::Bytes size = std::min(next.left, next.piece);
      const ssize_t moved = next.sends ? ::send(socket, buffers_.send->data(), size, MSG_NOSIGNAL)
                                       : ::recv(socket, buffers_.receive->data(), size, 0);
      if (moved <= 0) {
        lost_ = moved == 0 || !would_block();
        ++blocked;
        continue;
      }
      blocked = 0;
      moved_at_ = base::now();
      if ((next.left -= static_cast<base::Bytes>(moved)) == 0) queued_.pop_front();
    }
    return true;
  }

 private:
  static constexpr std::size_t kManyStreams = 8;
  static constexpr int kMostCallers = 32;
  struct Transfer {
    bool sends;
    base::Bytes left;
    base::Bytes piece;
  };

  void enqueue(bool sends, base::Bytes size) {
    if (lost_) return;
    moved_at_ = base::now();
    // A piece that stays in the cache spares the CPU, which must not be what is measured.
    queued_.push_back({sends, size,
                       std::min({buffers_.capacity, base::kMiB,
                                 std::max(base::divide_up(size, connections_.size()), 4 * base::kKiB)})});
  }

  bool give_up_if_late() { return lost_ = lost_ || base::now() - moved_at_ > patience_; }

  Socket bound_socket(world::Endpoint& at) const {
    auto socket = std::make_unique<base::FileDescriptor>(world::open_socket(SOCK_STREAM, at));
    at = world::bind_socket(*socket, at, interface_);
    return socket;
  }

  void call(world::Endpoint partner, std::size_t count, const std::string& greeting) {
    world::SocketAddress target(partner);
    while (connections_.size() < count) {
      world::Endpoint from = own_;
      connections_.push_back(bound_socket(from));
      lost_ = lost_ || from.port == 0 ||
              (::connect(connections_.back()->get(), target.get(), target.size) != 0 && !would_block());
    }
    std::size_t greeted = 0;
    world_->wait("a TCP connection", world::WaitOn::peers, [&] {
      while (!lost_ && greeted<count&& ::send(connections_[greeted]->get(), greeting.data(), greeting.size(),
                                              MSG_NOSIGNAL)> 0)
        ++greeted;
      lost_ = lost_ || (greeted < count && !would_block());
      return base::Poll{.done = greeted == count || give_up_if_late()};
    });
  }

  /// Anyone can connect, so only the callers who begin with the job's token are kept.
  void answer(std::size_t count, const std::string& greeting) {
    std::list<Socket> callers;
    world_->wait("a TCP connection", world::WaitOn::peers, [&] {
      callers.push_back(std::make_unique<base::FileDescriptor>(
          ::accept4(listener_->get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)));
      const bool called = callers.back()->valid();
      if (!called) callers.pop_back();
      if (callers.size() > kMostCallers) callers.pop_front();
      for (Socket& caller : callers) {
        std::string start(greeting.size(), '\0');
        if (::recv(caller->get(), start.data(), start.size(), MSG_PEEK) < std::ssize(start) ||
            start != greeting)
          continue;
        ::recv(caller->get(), start.data(), start.size(), 0);
        connections_.push_back(std::move(caller));
      }
      callers.remove(nullptr);
      return base::Poll{.done = connections_.size() >= count || give_up_if_late(), .advanced = called};
    });
  }

  world::World* world_;
  Group group_;
  Buffers buffers_;
  std::string interface_;
  std::string token_;
  world::Endpoint own_;
  std::vector<world::Endpoint> endpoints_;
  std::map<int, int> meetings_;  ///< by place
  Socket listener_;
  std::vector<Socket> connections_;
  std::size_t turn_ = 0;
  std::deque<Transfer> queued_;
  base::Seconds patience_{};
  base::TimePoint moved_at_;
  bool lost_ = false;
};

}  // namespace

std::unique_ptr<Wire> connect_tcp_wire(world::World& world, const Group& group, const Buffers& buffers,
                                       const std::string& interface, world::Endpoint address) {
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
