#include "world/control_line.hpp"

#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <span>

#include "record/packing.hpp"

namespace stallmap::world {
namespace {

struct Frame {
  int source;
  int tag;
  std::size_t size;
};

}  // namespace

ControlLine::ControlLine(std::string token, int rank)
    : token_(std::move(token)),
      rank_(rank),
      listener_(open_socket(SOCK_STREAM, {})),
      events_(::epoll_create1(EPOLL_CLOEXEC)),
      own_(bind_socket(listener_, {listening_address(false)}, "")) {
  if (::listen(listener_.get(), SOMAXCONN) != 0) own_ = {};
  watch(listener_.get());
  // Rank 0 may come to have a connection to and from every rank.
  if (rlimit files{}; rank == 0 && ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

void ControlLine::watch(int socket) const {
  epoll_event event{.events = EPOLLIN, .data = {.fd = socket}};
  ::epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket, &event);
}

void ControlLine::set_peers(std::vector<Endpoint> peers) {
  peers_ = std::move(peers);
  outgoing_.clear();
  unsent_.clear();
}

void ControlLine::send(int destination, int tag, const std::string& body) {
  Outgoing& line = outgoing_[destination];
  const bool waiting = !line.queued.empty();
  if (!waiting && !line.began) line.queued = token_;
  line.queued += record::pack(Frame{rank_, tag, body.size()}) + body;
  if (!waiting && !write(destination, line)) unsent_.push_back(destination);
}

bool ControlLine::write(int destination, Outgoing& line) {
  if (!line.socket) {
    const Endpoint peer = peers_.at(static_cast<std::size_t>(destination));
    if (line.began || peer.port == 0 || base::now() < line.next_call) return false;
    line.next_call = base::now() + std::chrono::milliseconds(200);
    line.socket = std::make_unique<base::FileDescriptor>(open_socket(SOCK_STREAM, peer));
    const int on = 1;
    ::setsockopt(line.socket->get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    SocketAddress target(peer);
    static_cast<void>(::connect(line.socket->get(), target.get(), target.size));  // send() tells how it went
  }
  while (line.written < line.queued.size()) {
    const ssize_t moved =
        ::send(line.socket->get(), &line.queued[line.written], line.queued.size() - line.written, MSG_NOSIGNAL);
    if (moved < 0) {
      if (errno != EAGAIN && errno != EINTR) line.socket.reset();
      return false;
    }
    line.began = true;
    line.written += static_cast<std::size_t>(moved);
  }
  line.queued = {};
  line.written = 0;
  return true;
}

bool ControlLine::flushed() {
  std::erase_if(unsent_, [&](int destination) { return write(destination, outgoing_[destination]); });
  return unsent_.empty();
}

bool ControlLine::read(Incoming& line) {
  std::array<char, 1U << 16U> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): recv() fills it
  for (;;) {
    const ssize_t got = ::recv(line.socket->get(), buffer.data(), buffer.size(), 0);
    if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR);
    line.bytes.append(buffer.data(), static_cast<std::size_t>(got));
    if (!line.trusted && line.bytes.size() >= token_.size()) {
      if (!line.bytes.starts_with(token_)) return false;
      line.bytes.erase(0, token_.size());
      line.trusted = true;
    }
    while (line.trusted && line.bytes.size() >= sizeof(Frame)) {
      const auto frame = record::Unpacker(line.bytes).take<Frame>();
      if (line.bytes.size() - sizeof frame < frame.size) break;
      arrived_.emplace(frame.tag, Message{frame.source, line.bytes.substr(sizeof frame, frame.size)});
      line.bytes.erase(0, sizeof frame + frame.size);
    }
  }
}

std::optional<Message> ControlLine::receive(int tag) {
  flushed();
  std::array<epoll_event, 64> ready{};
  const int count = std::max(::epoll_wait(events_.get(), ready.data(), static_cast<int>(ready.size()), 0), 0);
  for (const epoll_event& event : std::span(ready).first(static_cast<std::size_t>(count))) {
    const int socket = event.data.fd;
    if (socket != listener_.get()) {
      if (!read(incoming_.at(socket))) incoming_.erase(socket);
      continue;
    }
    for (int caller = 0; (caller = ::accept4(socket, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
      incoming_[caller] = {std::make_unique<base::FileDescriptor>(caller)};
      watch(caller);
    }
  }
  const auto found = arrived_.lower_bound(tag);
  if (found == arrived_.end() || found->first != tag) return std::nullopt;
  return std::move(arrived_.extract(found).mapped());
}

}  // namespace stallmap::world
