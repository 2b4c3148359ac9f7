#include "io/data/fetch_probe.hpp"

#include <thread>

#include "session/sampling.hpp"

namespace stallmap::data {

base::Workers::Body read_and_discard(const std::shared_ptr<RankFiles>& files,
                                     const std::shared_ptr<ReadLedger>& ledger, int threads,
                                     std::optional<base::SamplesPerSecond> pace) {
  const base::Seconds interval(pace ? threads / *pace : 0);
  return [=](int /*index*/, const base::Workers::StopFlag& stop) {
    ReadLedger::Reader reader(*ledger, files);
    for (base::TimePoint next = base::now(); !stop;) {
      if (const base::TimePoint now = base::now(); now < next) {
        std::this_thread::sleep_for(std::min<base::Seconds>(next - now, std::chrono::milliseconds(20)));
        reader.add_pause(base::now() - now);
      } else if (const std::optional<Sample> sample = reader.next(stop)) {
        next += interval * sample->count;
        // Nobody will unpack it.
        if (sample->bundle) files->unusable_in_a_row = 0;
      }
    }
  };
}

FetchRow measure_fetch(world::World& world, base::Seconds duration, const std::shared_ptr<RankFiles>& files,
                       int threads, std::optional<base::SamplesPerSecond> pace) {
  const auto ledger = std::make_shared<ReadLedger>();
  session::run_threads(world, duration, threads, files->a_read(),
                       read_and_discard(files, ledger, threads, pace));
  return ledger->row(world.rank(), *files);
}

}  // namespace stallmap::data
