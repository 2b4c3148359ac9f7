#include "collectives/links/pair_timing.hpp"

#include "base/statistics.hpp"
#include "record/packing.hpp"

namespace stallmap::links {
namespace {

constexpr base::Bytes kSmall = 8;
constexpr base::Bytes kFirstSize = 64 * base::kKiB;
/// Below this rate the sockets' buffers outlast a sleep, and a rank that spun would only take its neighbours'
/// CPU.
constexpr double kFastRate = 250e6;

}  // namespace

PairTimer::PairTimer(world::World& world, transport::Wire& wire, const transport::Group& group, int place,
                     const transport::Meeting& meeting)
    : world_(&world), wire_(&wire), partner_(group.ranks.at(static_cast<std::size_t>(place))) {
  wire.meet(place, meeting);
}

template <class Value>
Value PairTimer::leaders(bool leads, Value value) {
  const std::string theirs = world_->swap(partner_, record::pack(value));
  return leads ? value : record::Unpacker(theirs).take<Value>();
}

void PairTimer::exchange(bool leads, base::Bytes size, int count, bool spin) {
  for (int turn = 0; turn < count; ++turn) {
    leads ? wire_->send(size) : wire_->receive(size);
    leads ? wire_->receive(kSmall) : wire_->send(kSmall);
  }
  // World::wait() does more between two polls than a fast fabric's round trip allows.
  const auto done = [&] {
    for (int look = 0; spin && look < 16; ++look) {
      if (wire_->idle()) return true;
    }
    return wire_->idle();
  };
  if (!done())
    world_->wait("another node", world::WaitOn::peers,
                 [&] { return base::Poll{.done = done(), .slack = spin ? 0 : 0.01}; });
  if (!lost()) (leads ? sent_ : received_) += size * static_cast<base::Bytes>(count);
}

double PairTimer::latency(bool leads) {
  const base::TimePoint start = base::now();
  exchange(leads, kSmall, wire_->round_trips_at_once(), true);
  return (base::now() - start).count() / (2 * wire_->round_trips_at_once());
}

std::vector<double> PairTimer::latencies(bool leads, base::Seconds duration) {
  std::vector<double> samples(3);
  for (double& sample : samples) sample = latency(leads);
  const double affordable = duration.count() / (2 * base::low_median(samples) * wire_->round_trips_at_once());
  samples.resize(leaders(leads, static_cast<std::size_t>(std::clamp(affordable, 5.0, 500.0))));
  latency(leads);  // the partner may have been asleep
  for (double& sample : samples) sample = latency(leads);
  return samples;
}

base::Bytes PairTimer::settle_size(bool leads, const TransferSize& limits) {
  struct Next {
    base::Bytes size;
    bool settled;
    bool fast;
  };
  Next next{limits.duration ? std::min(kFirstSize, limits.most) : limits.most, false, true};
  while (!next.settled) {
    // The faster of two, since one late wake-up would make a fast link look slow.
    const double seconds = base::percentile(transfers(leads, next.size, 2), 0);
    const double growth = limits.duration ? limits.duration->count() / seconds : 1;
    const auto wanted = static_cast<base::Bytes>(static_cast<double>(next.size) * std::clamp(growth, 1.0, 4.0));
    next = leaders(leads, Next{std::min(base::round_up(wanted, 4 * base::kKiB), limits.most),
                               growth < 4 || next.size == limits.most || lost(),
                               static_cast<double>(next.size) / seconds > kFastRate});
    fast_ = next.fast;
  }
  return next.size;
}

void PairTimer::expect_rate(double bytes_per_s) {
  fast_ = bytes_per_s > kFastRate;
}

std::vector<double> PairTimer::transfers(bool leads, base::Bytes size, int count) {
  std::vector<double> samples(static_cast<std::size_t>(count));
  base::TimePoint last = base::now();
  for (double& sample : samples) {
    exchange(leads, size, 1, fast_);
    const base::TimePoint before = std::exchange(last, base::now());
    sample = (last - before).count();
  }
  return samples;
}

}  // namespace stallmap::links
