#include "simulated/nccl/mesh.hpp"

#include <algorithm>
#include <deque>
#include <thread>

#include "simulated/model/gpu.hpp"
#include "simulated/nccl/failure.hpp"
#include "simulated/nccl/log.hpp"

namespace stallmap::simulated::nccl {
namespace {

/// A transfer under way: the signature, the data, and perhaps a receipt in the other direction.
class Progress {
 public:
  Progress(const Transfer& whole, bool with_receipt)
      : transfer(whole), signature_(whole.signature), parts_(with_receipt ? 3 : 2) {}

  /// Returns the poll events to wait for, or 0 when done.
  short advance(const Socket& socket) {
    for (; part_ < parts_; ++part_, done_ = 0) {
      const std::array<std::pair<void*, std::size_t>, 3> parts = {
          {{&signature_, sizeof signature_}, {transfer.data, transfer.size}, {&receipt_, 1}}};
      const auto [data, size] = parts.at(part_);
      const bool sending = transfer.sends == (part_ < 2);
      char* rest = static_cast<char*>(data) + done_;
      if (done_ < size)
        done_ += sending ? socket.send_some(rest, size - done_) : socket.receive_some(rest, size - done_);
      if (done_ < size) return sending ? POLLOUT : POLLIN;
      demand(signature_ == transfer.signature, ncclInvalidUsage,
             "ranks disagree on an operation's kind, count, type, reduction or root");
    }
    return 0;
  }

  Transfer transfer;

 private:
  Signature signature_;
  std::size_t parts_;
  std::size_t part_ = 0;
  std::size_t done_ = 0;
  char receipt_ = 0;
};

}  // namespace

void Mesh::exchange(Channel channel, const std::vector<Transfer>& transfers) {
  const auto end = Clock::now() + std::chrono::duration<double>(seconds_for(transfers));
  std::map<std::pair<int, bool>, std::deque<Progress>> queues;
  for (const Transfer& transfer : transfers) {
    queues[{transfer.peer, transfer.sends}].emplace_back(transfer, channel == Channel::point_to_point);
  }
  for (;;) {
    std::vector<pollfd> waiting;
    for (auto& [key, queue] : queues) {
      try {
        for (; !queue.empty(); queue.pop_front()) {
          const Socket* socket = socket_for(channel, queue.front().transfer);
          const short events = socket != nullptr ? queue.front().advance(*socket) : short{POLLIN};
          if (events == 0) continue;
          waiting.push_back({socket != nullptr ? socket->file() : listener.file(), events, 0});
          break;
        }
      } catch (const Error& error) {
        // Only a network reports that a peer has gone. Over NVLink the kernel just waits.
        if (error.code == ncclRemoteError && member(key.first).host == member(rank).host) stall();
        throw;
      }
    }
    if (waiting.empty()) break;
    await_sockets(waiting, aborted);
  }
  std::this_thread::sleep_until(end);
}

void Mesh::stall() const {
  for (;;) await_sockets({}, aborted);
}

const Socket* Mesh::socket_for(Channel channel, const Transfer& transfer) {
  const Key key{transfer.peer, channel};
  if (transfer.sends) {
    Socket& socket = outgoing_[key];
    if (!socket.is_open()) {
      socket = Socket::connect(member(transfer.peer).address);
      log_connection(*this, transfer.peer, true);
      const Key greeting{rank, channel};
      socket.send_all(&greeting, sizeof greeting, aborted);
    }
    return &socket;
  }
  while (!incoming_.contains(key)) {
    Socket socket = listener.accept();
    if (!socket.is_open()) return nullptr;
    Key greeting{};
    socket.receive_all(&greeting, sizeof greeting, aborted);
    incoming_[greeting] = std::move(socket);
    log_connection(*this, greeting.first, false);
  }
  return &incoming_[key];
}

double Mesh::seconds_for(const std::vector<Transfer>& transfers) const {
  const Member& own = member(rank);
  std::map<std::pair<int, bool>, double> by_path;
  double longest = 0;
  for (const Transfer& transfer : transfers) {
    const Member& other = member(transfer.peer);
    double rate = pcie_rate(own.gpu);
    int path = kAny;
    if (transfer.peer == rank) {
      rate = kMemoryRate / 2;
      path = rank;
    } else if (other.host == own.host) {
      const PeerPath peer = transfer.sends ? peer_path(own.gpu, other.gpu) : peer_path(other.gpu, own.gpu);
      rate = peer.direct ? peer.rate : kStagedShare * std::min(rate, pcie_rate(other.gpu));
      if (peer.nvlinks > 0) path = transfer.peer;
    }
    longest = std::max(longest, by_path[{path, transfer.sends}] += static_cast<double>(transfer.size) / rate);
  }
  return longest;
}

}  // namespace stallmap::simulated::nccl
