#include "io/fetch_probe.hpp"

#include <thread>

#include "probe/sampling.hpp"

namespace stallmap::io {

core::Workers::Body read_and_discard(const std::shared_ptr<Shard>& shard,
                                     const std::shared_ptr<ReadLedger>& ledger, int threads,
                                     std::optional<core::SamplesPerSecond> pace) {
  const core::Seconds interval(pace ? threads / *pace : 0);
  return [=](int /*index*/, const core::Workers::StopFlag& stop) {
    ReadLedger::Entry entry(*ledger);
    for (core::TimePoint next = core::now(); !stop;) {
      if (const core::TimePoint now = core::now(); now < next) {
        std::this_thread::sleep_for(std::min<core::Seconds>(next - now, std::chrono::milliseconds(20)));
        entry.add_pause(core::now() - now);
      } else if (const auto data = shard->read(shard->order.next(), stop)) {
        entry.add(*data);
        next += interval;
      }
    }
  };
}

core::FetchRow measure_fetch(world::World& world, core::Seconds duration, const std::shared_ptr<Shard>& shard,
                             int threads, std::optional<core::SamplesPerSecond> pace) {
  const auto ledger = std::make_shared<ReadLedger>();
  probe::run_threads(world, duration, threads, "a read", read_and_discard(shard, ledger, threads, pace));
  return ledger->row(world.rank(), file_system_of(shard->path(0)));
}

}  // namespace stallmap::io
