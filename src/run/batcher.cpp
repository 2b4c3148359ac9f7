#include "run/batcher.hpp"

#include <utility>

namespace stallmap::run {

struct Batcher::Ring {
  struct Slot {
    std::size_t filled = 0;
    record::StepCosts costs;
  };

  Ring(std::shared_ptr<const stages::PrepSetup> shared, std::size_t samples, std::size_t depth,
       std::shared_ptr<data::ReadAhead> source)
      : setup(std::move(shared)), files(std::move(source)), batch_size(samples), slots(depth) {}

  void work(int thread, const base::Workers::StopFlag& stop) {
    const std::unique_ptr<stages::Stage> stage =
        setup->stage.make(setup->seed + static_cast<std::uint64_t>(thread));
    base::CpuLaps cpu;
    stages::HeldReader held(setup->held, next_held);
    std::vector<data::FetchedSample> taken;
    // Every thread must find work in the ring.
    const std::size_t longest_run = base::divide_up(batch_size, static_cast<std::size_t>(setup->threads));
    std::size_t run = 1;  // see data::kLongestRun
    std::unique_lock lock(mutex);
    while (base::wait_unless_stopped(has_room, lock, stop,
                                     [&] { return begun / batch_size < released + slots.size(); })) {
      const std::size_t place = begun % (slots.size() * batch_size);
      const std::size_t count = std::min(run, batch_size - place % batch_size);
      begun += count;
      lock.unlock();
      const base::TimePoint began = base::now();
      record::StepCosts costs;
      if (!fill(*stage, held, place, count, taken, stop, costs)) return;
      const double fitting = data::kLongestRun / (base::now() - began) * static_cast<double>(count);
      run = std::min(static_cast<std::size_t>(std::clamp(fitting, 1.0, 2.0 * static_cast<double>(run))),
                     longest_run);
      costs.prep_cpu_seconds = (cpu.lap() + stage->take_outside_cpu()).count();
      lock.lock();
      slots[place / batch_size].costs.add(costs, 1);
      slots[place / batch_size].filled += count;
      if (slots[place / batch_size].filled == batch_size) has_batch.notify_one();
    }
  }

  /// Whether it filled the `count` tensors from `place` on. A sample that cannot be used still costs its time.
  bool fill(stages::Stage& stage, stages::HeldReader& held, std::size_t place, std::size_t count,
            std::vector<data::FetchedSample>& taken, const base::Workers::StopFlag& stop,
            record::StepCosts& costs) {
    std::size_t flawed = 0;
    const auto prepare = [&](const auto& sample) {
      const stages::Flaw flaw = stage.prepare(sample, setup->tensor(place));
      if (flaw == stages::Flaw::none) {
        ++place;
        --count;
        return;
      }
      skip_flawed(*setup, flaw, sample.name, ++flawed);
    };
    while (count > 0) {
      if (stop || (files && !files->take(count, taken, stop))) return false;
      const base::TimePoint began = base::now();
      if (!files) {
        const data::Sample& sample = held.next();
        costs.batch_bytes += static_cast<double>(sample.stored_size);
        prepare(sample);
      }
      for (const data::FetchedSample& sample : taken) {
        costs.starved_seconds += sample.awaited.count();
        costs.prep_seconds += sample.unpacking.count();
        costs.fetch_seconds += sample.read_time.count();
        costs.fetch_cpu_seconds += sample.cpu.count();
        costs.batch_bytes += static_cast<double>(sample.stored_size);
        prepare(sample);
      }
      costs.prep_seconds += (base::now() - began).count();
      taken.clear();
    }
    return true;
  }

  std::shared_ptr<const stages::PrepSetup> setup;
  std::shared_ptr<data::ReadAhead> files;
  std::size_t batch_size;
  std::atomic<std::size_t> next_held = 0;
  std::mutex mutex;
  std::condition_variable_any has_room;
  std::condition_variable has_batch;
  std::vector<Slot> slots;
  std::size_t begun = 0;     ///< samples
  std::size_t released = 0;  ///< batches
};

Batcher::Batcher(const std::shared_ptr<const stages::PrepSetup>& setup, std::size_t batch_size,
                 std::size_t depth, const std::shared_ptr<data::ReadAhead>& files)
    : ring_(std::make_shared<Ring>(setup, batch_size, depth, files)),
      workers_(setup->threads, [ring = ring_](int thread, const auto& stop) { ring->work(thread, stop); }) {}

std::optional<Batch> Batcher::take() {
  static_cast<void>(workers_.finished());
  const std::lock_guard lock(ring_->mutex);
  const std::size_t index = taken_ % ring_->slots.size();
  Ring::Slot& slot = ring_->slots[index];
  if (slot.filled < ring_->batch_size) return std::nullopt;
  ++taken_;
  const base::Bytes size = ring_->batch_size * ring_->setup->tensor_size;
  return Batch{ring_->setup->tensors->bytes().subspan(index * size, size), std::exchange(slot, {}).costs};
}

void Batcher::release() {
  {
    const std::lock_guard lock(ring_->mutex);
    ++ring_->released;
  }
  ring_->has_room.notify_all();
}

void Batcher::await(base::Seconds limit) {
  std::unique_lock lock(ring_->mutex);
  ring_->has_batch.wait_for(
      lock, limit, [&] { return ring_->slots[taken_ % ring_->slots.size()].filled == ring_->batch_size; });
}

std::size_t Batcher::samples_begun() const {
  const std::lock_guard lock(ring_->mutex);
  return ring_->begun;
}

std::size_t ring_depth(int threads, std::size_t batch_size) {
  return 2 + base::divide_up(static_cast<std::size_t>(threads), batch_size);
}

}  // namespace stallmap::run
