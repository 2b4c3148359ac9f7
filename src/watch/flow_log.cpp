#include "watch/flow_log.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <memory>

#include "base/files.hpp"
#include "base/statistics.hpp"

namespace stallmap::watch {
namespace {

constexpr std::size_t kMostPeers = 8;
constexpr std::size_t kMostKnownPeers = 4096;
constexpr std::size_t kMostRates = 64;
/// A connection that sent less between two samples says nothing of its link.
constexpr double kLeastBytes = 256 * 1024;
constexpr unsigned kEstablished = 1;

std::string address_text(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(family, address, text.data(), text.size());
  const std::string whole = text.data();
  return whole.starts_with("::ffff:") ? whole.substr(7) : whole;
}

/// As much of it as the bytes hold, since kernels differ in its size.
template <class Value>
Value front_of(std::string_view bytes) {
  Value value{};
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

using Visit = std::function<void(const inet_diag_msg&, const tcp_info&)>;

void visit_message(std::string_view body, const Visit& visit) {
  const auto socket = front_of<inet_diag_msg>(body);
  for (std::size_t at = sizeof socket; at + sizeof(rtattr) <= body.size();) {
    const auto attribute = front_of<rtattr>(body.substr(at));
    if (attribute.rta_len < sizeof attribute) return;
    if (attribute.rta_type == INET_DIAG_INFO)
      visit(socket,
            front_of<tcp_info>(body.substr(at + sizeof attribute, attribute.rta_len - sizeof attribute)));
    at += base::round_up(attribute.rta_len, 4);
  }
}

void each_connection(std::uint8_t family, const Visit& visit) {
  const base::FileDescriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{};
  request.header = {.nlmsg_len = sizeof request,
                    .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                    .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP};
  request.body = {.sdiag_family = family,
                  .sdiag_protocol = IPPROTO_TCP,
                  .idiag_ext = 1U << (INET_DIAG_INFO - 1U),
                  .idiag_states = 1U << kEstablished};
  if (!kernel.valid() || ::send(kernel.get(), &request, sizeof request, 0) < 0) return;
  std::string buffer(32 * base::kKiB, '\0');
  for (ssize_t got = 0; (got = ::recv(kernel.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;) {
    for (std::string_view rest(buffer.data(), static_cast<std::size_t>(got));
         rest.size() >= sizeof(nlmsghdr);) {
      const auto header = front_of<nlmsghdr>(rest);
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY || header.nlmsg_len < sizeof header) return;
      visit_message(rest.substr(sizeof header, header.nlmsg_len - sizeof header), visit);
      rest.remove_prefix(std::min(base::round_up(header.nlmsg_len, 4), rest.size()));
    }
  }
}

}  // namespace

void FlowLog::sample() {
  std::map<std::uint64_t, Connection> now;
  const auto visit = [&, user = ::geteuid()](const inet_diag_msg& socket, const tcp_info& info) {
    if (socket.idiag_uid != user) return;
    const std::uint64_t cookie = std::uint64_t{socket.id.idiag_cookie[1]} << 32U | socket.id.idiag_cookie[0];
    const Connection own = now[cookie] = {
        .bytes = static_cast<double>(info.tcpi_bytes_acked),
        .busy_seconds = static_cast<double>(info.tcpi_busy_time - info.tcpi_rwnd_limited) * 1e-6};
    const auto before = connections_.find(cookie);
    if (before == connections_.end() || own.bytes - before->second.bytes < kLeastBytes) return;
    const std::string address = address_text(socket.idiag_family, &socket.id.idiag_dst);
    if (peers_.size() >= kMostKnownPeers && !peers_.contains(address)) return;
    Peer& peer = peers_[address];
    // A peer's first interval has no known start.
    if (!peer.rates.empty()) {
      peer.sum.bytes += own.bytes - before->second.bytes;
      peer.sum.busy_seconds += own.busy_seconds - before->second.busy_seconds;
    }
    peer.last_seen = base::now();
    if (peer.rates.size() == kMostRates) peer.rates.pop_front();
    peer.rates.push_back(static_cast<double>(info.tcpi_delivery_rate));
  };
  each_connection(AF_INET, visit);
  each_connection(AF_INET6, visit);
  connections_ = std::move(now);
}

std::vector<FlowRow> FlowLog::flows(const std::string& host) const {
  std::vector<FlowRow> rows;
  rows.reserve(peers_.size());
  for (const auto& [address, peer] : peers_) {
    rows.push_back({.source = host,
                    .target = address,
                    .seconds = (peer.last_seen - peer.first_seen).count(),
                    .bytes = peer.sum.bytes,
                    .busy_seconds = peer.sum.busy_seconds,
                    .bytes_per_s = base::high_median({peer.rates.begin(), peer.rates.end()}),
                    .readings = std::ssize(peer.rates)});
  }
  std::ranges::sort(rows, std::greater(), &FlowRow::bytes);
  rows.resize(std::min(rows.size(), kMostPeers));
  return rows;
}

std::vector<AddressRow> own_addresses(const std::string& host) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> list(first, ::freeifaddrs);
  std::vector<AddressRow> rows;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const void* address = entry->ifa_addr;
    const int family = address != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    if (family == AF_INET)
      rows.push_back(
          {.host = host, .address = address_text(family, &static_cast<const sockaddr_in*>(address)->sin_addr)});
    if (family == AF_INET6)
      rows.push_back({.host = host,
                      .address = address_text(family, &static_cast<const sockaddr_in6*>(address)->sin6_addr)});
  }
  return rows;
}

}  // namespace stallmap::watch
