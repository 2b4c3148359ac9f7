#include "watch/flow_log.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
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
#include <utility>

#include "base/units.hpp"

namespace stallmap::watch {
namespace {

constexpr std::size_t kMostPeers = 8;
constexpr std::size_t kMostKnownPeers = 4096;
/// A connection that sent less between two samples says nothing of its link.
constexpr double kLeastBytes = 256 * 1024;
/// More than a receiver leaves unacknowledged on purpose, even with jumbo frames.
constexpr std::size_t kLeastQueue = 32 * base::kKiB;
/// A short job needs its readings soon. A long one has plenty at the slower pace.
constexpr base::Seconds kEarlyPause(0.02);
constexpr base::Seconds kLatePause(0.1);
constexpr std::int64_t kEarlyGlances = 1000;
/// An idle connection's claim to be followed shrinks to this share with each sample.
constexpr double kFading = 0.9;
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

std::uint64_t cookie_of(const inet_diag_msg& socket) {
  return std::uint64_t{socket.id.idiag_cookie[1]} << 32U | socket.id.idiag_cookie[0];
}

/// All of that family, or only the one with that `id`.
void each_connection(const base::FileDescriptor& kernel, std::uint8_t family, const inet_diag_sockid* id,
                     const Visit& visit) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{};
  request.header = {
      .nlmsg_len = sizeof request,
      .nlmsg_type = SOCK_DIAG_BY_FAMILY,
      .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | (id != nullptr ? 0 : NLM_F_DUMP))};
  request.body = {.sdiag_family = family,
                  .sdiag_protocol = IPPROTO_TCP,
                  .idiag_ext = 1U << (INET_DIAG_INFO - 1U),
                  .idiag_states = 1U << kEstablished,
                  .id = id != nullptr ? *id : inet_diag_sockid{}};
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

FlowLog::FlowLog() : kernel_(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)) {}

void FlowLog::add(const std::string& address, const Followed& connection, const Counters& rise,
                  double seconds) {
  if (connection.readings == 0 || (peers_.size() >= kMostKnownPeers && !peers_.contains(address))) return;
  const FlowRow first{.target = address, .seconds = 0, .bytes = 0, .busy_seconds = 0, .queued_seconds = 0};
  FlowRow& flow = peers_.try_emplace(address, first).first->second;
  flow.seconds += seconds;
  flow.bytes += rise.bytes;
  flow.busy_seconds += rise.busy_seconds;
  flow.queued_seconds +=
      seconds * static_cast<double>(connection.queued_readings) / static_cast<double>(connection.readings);
  flow.readings += connection.readings;
}

void FlowLog::sample() {
  const base::TimePoint last = std::exchange(sampled_, base::now());
  std::map<std::uint64_t, Counters> counters;
  std::map<std::string, Followed> busiest;
  std::map<std::string, Followed> still_open;
  const auto visit = [&, user = ::geteuid()](const inet_diag_msg& socket, const tcp_info& info) {
    if (socket.idiag_uid != user || std::ranges::equal(socket.id.idiag_src, socket.id.idiag_dst)) return;
    const Counters own = counters[cookie_of(socket)] = {
        .bytes = static_cast<double>(info.tcpi_bytes_acked),
        .busy_seconds = static_cast<double>(info.tcpi_busy_time - info.tcpi_rwnd_limited) * 1e-6};
    const auto before = connections_.find(cookie_of(socket));
    if (before == connections_.end()) return;
    const Counters rise{.bytes = own.bytes - before->second.bytes,
                        .busy_seconds = own.busy_seconds - before->second.busy_seconds};
    const std::string address = address_text(socket.idiag_family, &socket.id.idiag_dst);
    if (const auto known = followed_.find(address);
        known != followed_.end() && cookie_of(known->second.socket) == cookie_of(socket)) {
      add(address, known->second, rise, (sampled_ - last).count());
      still_open[address] = {.socket = socket, .bytes = kFading * known->second.bytes};
    }
    if (rise.bytes >= kLeastBytes && rise.bytes > busiest[address].bytes)
      busiest[address] = {.socket = socket, .bytes = rise.bytes};
  };
  each_connection(kernel_, AF_INET, nullptr, visit);
  each_connection(kernel_, AF_INET6, nullptr, visit);
  connections_ = std::move(counters);

  // A step may be longer than the time between samples, so an idle connection stays in the running.
  busiest.merge(still_open);
  std::vector<std::pair<std::string, Followed>> chosen(busiest.begin(), busiest.end());
  std::ranges::stable_sort(chosen, std::greater(), [](const auto& entry) { return entry.second.bytes; });
  chosen.resize(std::min(chosen.size(), kMostPeers));
  followed_ = {chosen.begin(), chosen.end()};
}

void FlowLog::glance() {
  if (!followed_.empty()) ++glances_;
  for (auto& entry : followed_) {
    Followed& connection = entry.second;
    each_connection(kernel_, connection.socket.idiag_family, &connection.socket.id,
                    [&](const inet_diag_msg& socket, const tcp_info& /*info*/) {
                      if (cookie_of(socket) != cookie_of(connection.socket)) return;
                      ++connection.readings;
                      if (socket.idiag_wqueue >= kLeastQueue) ++connection.queued_readings;
                    });
  }
}

base::Seconds FlowLog::pause(base::Seconds limit) {
  if (followed_.empty()) return limit;
  // At an even pace, it could always meet the same moments of a step.
  const double spread = std::uniform_real_distribution(0.5, 1.5)(chance_);
  return std::min(limit, (glances_ < kEarlyGlances ? kEarlyPause : kLatePause) * spread);
}

std::vector<FlowRow> FlowLog::flows(const std::string& host) const {
  std::vector<FlowRow> rows;
  rows.reserve(peers_.size());
  for (const auto& entry : peers_) rows.emplace_back(entry.second).source = host;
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
