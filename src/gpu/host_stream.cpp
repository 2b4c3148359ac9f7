#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/aligned_buffer.hpp"
#include "gpu/probes.hpp"
#include "gpu/rows.hpp"
#include "session/sampling.hpp"
#include "world/machine.hpp"

namespace stallmap::gpu {
namespace {

constexpr std::size_t kBlock = 32 * base::kKiB;  ///< doubles between looks at the stop flag

/// One thread's arrays. The pages lie where that thread first touches them.
struct Lane {
  int cpu = 0;
  int numa_node = 0;
  std::size_t count = 0;
  base::AlignedBuffer memory{};
  double bytes_per_s = 0;

  [[nodiscard]] double* array(std::size_t which) const {
    return reinterpret_cast<double*>(memory.data()) + which * count;
  }

  void fill() {
    memory = base::AlignedBuffer(3 * count * sizeof(double));
    for (std::size_t i = 0; i < count; ++i) {
      array(0)[i] = 0;
      array(1)[i] = static_cast<double>(1 + i % 1021);
      array(2)[i] = static_cast<double>(1 + i % 509);
    }
  }

  template <class Operation>
  void run(StreamOp op, const Operation& operation, const base::Workers::StopFlag& stop) {
    double* __restrict__ a = array(0);
    const double* __restrict__ b = array(1);
    const double* __restrict__ c = array(2);
    const base::Stopwatch watch;
    std::size_t done = 0;
    do {
      const std::size_t first = done % count;
      for (std::size_t i = first; i < first + kBlock; ++i) a[i] = operation(b[i], c[i]);
      done += kBlock;
    } while (!stop);
    bytes_per_s = static_cast<double>(done * sizeof(double) * arrays_of(op)) / watch.wall().count();
    for (std::size_t i = 0; i < std::min(done, count); ++i) {
      if (array(0)[i] == operation(static_cast<double>(1 + i % 1021), static_cast<double>(1 + i % 509)))
        continue;
      throw base::MeasurementError(
          fmt::format("the memory of NUMA node {} gave wrong data in STREAM {}", numa_node, name_of(op)));
    }
  }

  void run(StreamOp op, const base::Workers::StopFlag& stop) {
    if (op == StreamOp::copy)
      run(
          op, [](double b, double /*c*/) { return b; }, stop);
    if (op == StreamOp::scale)
      run(
          op, [](double b, double /*c*/) { return 3 * b; }, stop);
    if (op == StreamOp::add)
      run(
          op, [](double b, double c) { return b + c; }, stop);
    if (op == StreamOp::triad)
      run(
          op, [](double b, double c) { return b + 3 * c; }, stop);
  }
};

/// An array of all the node's threads together is four times the caches that they use, as STREAM's rule has it.
base::Bytes array_per_thread(const world::CpuPlace& cpu, const world::Placement& placement) {
  const auto threads = static_cast<base::Bytes>(std::max<std::int64_t>(placement.node.job_cpus, 1));
  const base::Bytes sharers = std::clamp<base::Bytes>(
      cpu.cache_sharers * threads / static_cast<base::Bytes>(std::max<std::int64_t>(placement.node.cpus, 1)), 1,
      threads);
  const base::Bytes most =
      std::min(static_cast<base::Bytes>(placement.node.memory_bytes) / 12 / threads, 256 * base::kMiB);
  return std::min(std::max(4 * cpu.cache_bytes / sharers, 16 * base::kMiB), most);
}

}  // namespace

base::Bytes host_stream_memory(const world::Placement& placement) {
  base::Bytes total = 0;
  for (const world::CpuPlace& cpu : world::locate_cpus(placement.own_cpus))
    total += 3 * array_per_thread(cpu, placement);
  return total;
}

session::Result measure_host_stream(world::World& world, const world::Placement& placement,
                                    base::TimePoint end) {
  const auto lanes = std::make_shared<std::vector<Lane>>();
  for (const world::CpuPlace& cpu : world::locate_cpus(placement.own_cpus)) {
    lanes->push_back({cpu.cpu, cpu.numa_node,
                      base::round_up(array_per_thread(cpu, placement) / sizeof(double) + 1, kBlock)});
  }
  const auto on_each_cpu = [lanes](const std::function<void(Lane&, const base::Workers::StopFlag&)>& work) {
    return [lanes, work](int index, const base::Workers::StopFlag& stop) {
      Lane& lane = lanes->at(static_cast<std::size_t>(index));
      world::bind_this_thread({lane.cpu});
      work(lane, stop);
    };
  };
  const auto threads = static_cast<int>(lanes->size());
  session::run_threads(world, {}, threads, "host memory",
                       on_each_cpu([](Lane& lane, const auto& /*stop*/) { lane.fill(); }));

  std::vector<HostStreamRow> rows;
  std::size_t left = kStreamOps.size();
  for (const StreamOp op : kStreamOps) {
    const base::Seconds window(
        std::max(world.min((end - base::now()).count()) / static_cast<double>(left--), 0.05));
    session::run_threads(world, window, threads, "host memory",
                         on_each_cpu([op](Lane& lane, const auto& stop) { lane.run(op, stop); }));
    std::map<int, HostStreamRow> by_node;
    for (const Lane& lane : *lanes) {
      HostStreamRow& row = by_node
                               .try_emplace(lane.numa_node, HostStreamRow{.rank = world.rank(),
                                                                          .numa_node = lane.numa_node,
                                                                          .test = name_of(op)})
                               .first->second;
      ++row.threads;
      row.array_bytes += static_cast<std::int64_t>(lane.count * sizeof(double));
      row.bytes_per_s += lane.bytes_per_s;
    }
    for (const auto& entry : by_node) rows.push_back(entry.second);
  }
  return {"threads", {}, {{"ranks", record::to_table(rows)}}};
}

}  // namespace stallmap::gpu
