#include "base/statistics.hpp"
#include "collectives/links/pass.hpp"
#include "session/sampling.hpp"

namespace stallmap::links {
namespace {

using namespace std::chrono_literals;

constexpr int kSamples = 20;
constexpr base::Bytes kReduceSize = 256 * base::kKiB;

/// Those that measure are spread along the node list, and each that loads sends to one half the list away. So
/// both kinds of traffic cross the switches between leaves.
struct Roles {
  explicit Roles(const LinkPass& pass) {
    const int nodes = static_cast<int>(pass.drivers.size());
    const int count = std::max(nodes / 10, 1) * 2;
    std::vector<int> measuring;
    std::vector<int> loading;
    for (int place = 0; place < nodes; ++place) {
      const bool measures = place == static_cast<int>(measuring.size()) * (nodes - 1) / (count - 1);
      (measures ? measuring : loading).push_back(place);
      if (measures) victims.push_back(pass.drivers[static_cast<std::size_t>(place)]);
    }
    for (const std::vector<int>* side : {&measuring, &loading}) {
      const std::size_t half = side->size() / 2;
      for (std::size_t at = 0; pass.wire && at < 2 * half; ++at) {
        if ((*side)[at] != pass.group.place) continue;
        partner = (*side)[(at + half) % (2 * half)];
        leads = at < half;
      }
    }
  }

  std::vector<int> victims;  ///< ranks
  int partner = -1;
  bool leads = false;
};

struct Timed {
  LoadedSampleRow row;
  base::Seconds end;
};

/// The samples are spread over the middle of `window`. Each follows an untimed one, which lines the ranks up.
std::vector<Timed> take_samples(world::World& world, PairTimer& timer, transport::Backend& backend, bool leads,
                                base::Seconds window, base::Bytes size) {
  std::vector<Timed> samples;
  const base::TimePoint start = base::now();
  for (int sample = 0; sample < kSamples; ++sample) {
    const base::TimePoint due = start + window * (0.1 + 0.7 * sample / kSamples);
    session::pause(world, due - base::now());
    timer.latency(leads);
    const double latency = timer.latency(leads);
    if (leads)
      samples.push_back(
          {{.host = world.host(), .measure = "latency", .bytes = 8, .seconds = latency}, base::now() - start});
    base::Seconds time{};
    world.blocking("the all-reduce", [&](world::Pulse& pulse) {
      for (int turn = 0; turn < 2; ++turn) {
        const base::TimePoint began = base::now();
        backend.issue(0);
        backend.wait(pulse);
        time = base::now() - began;
      }
    });
    samples.push_back({{.host = world.host(),
                        .measure = "all_reduce",
                        .bytes = static_cast<std::int64_t>(size),
                        .seconds = time.count()},
                       base::now() - start});
  }
  return samples;
}

}  // namespace

session::Result measure_under_load(world::World& world, const LinkPass& pass, base::Seconds time,
                                   base::Bytes capacity, const ConnectBackend& connect) {
  const Roles roles(pass);
  const std::unique_ptr<transport::Backend> backend = connect(transport::Group(roles.victims, world.rank()));
  const base::Bytes size = std::min(kReduceSize, capacity);
  if (backend) backend->prepare({.requested = size});
  std::optional<PairTimer> timer;
  if (roles.partner >= 0) timer.emplace(world, *pass.wire, pass.group, roles.partner);
  const bool loads = timer && !backend;
  const base::Seconds window = std::clamp<base::Seconds>(time / 4, 200ms, 2s);

  std::vector<LoadedSampleRow> rows;
  world.barrier();
  if (backend) {
    for (Timed& sample : take_samples(world, timer.value(), *backend, roles.leads, window / 4, size))
      rows.push_back(std::move(sample.row));
  }
  world.barrier();
  // Alone, each pair would find its own rate. They settle and try their sizes together, as they will run.
  const base::Bytes chunk = loads ? timer->settle_size(roles.leads, {capacity, window / 8}) : 0;
  world.barrier();
  const double shortest = world.min(loads ? base::mean(timer->transfers(roles.leads, chunk, 2)) : INFINITY);
  const base::TimePoint start = base::now();
  if (loads)
    timer->transfers(roles.leads, chunk,
                     static_cast<int>(std::ceil(std::fmin(window.count() / shortest, 1e5))));
  const base::Seconds loaded_for = base::now() - start;
  std::vector<Timed> samples;
  if (backend) samples = take_samples(world, timer.value(), *backend, roles.leads, window, size);
  // A sample counts only if every pair was still sending when it ended.
  const double until = world.min(timer && timer->lost() ? 0 : loads ? loaded_for.count() : INFINITY);
  for (Timed& sample : samples) {
    sample.row.loaded = 1;
    if (sample.end.count() <= until) rows.push_back(std::move(sample.row));
  }
  if (backend) backend->close();
  return {pass.path,
          {{"memory", pass.memory},
           {"rail", pass.ports.front().rail},
           {"measuring_nodes", std::ssize(roles.victims)},
           {"loaded_seconds", until}},
          {{"samples", record::to_table(rows)}}};
}

}  // namespace stallmap::links
