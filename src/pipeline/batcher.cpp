#include "pipeline/batcher.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/error.hpp"

namespace stallmap::pipeline {

struct Batcher::Ring {
  static constexpr int kMostFlawedInARow = 2000;

  struct Slot {
    std::size_t filled = 0;
    core::StepCosts costs;
  };

  Ring(std::shared_ptr<const prep::PrepSetup> shared, std::size_t samples, std::size_t depth,
       std::shared_ptr<io::ReadAhead> source)
      : setup(std::move(shared)), files(std::move(source)), batch_size(samples), slots(depth) {}

  void work(int thread, const core::Workers::StopFlag& stop) {
    const std::unique_ptr<prep::Stage> stage =
        setup->stage->make(setup->seed + static_cast<std::uint64_t>(thread));
    core::CpuLaps cpu;
    std::unique_lock lock(mutex);
    while (core::wait_unless_stopped(has_room, lock, stop,
                                     [&] { return begun / batch_size < released + slots.size(); })) {
      const std::size_t place = begun++ % (slots.size() * batch_size);
      lock.unlock();
      core::StepCosts costs;
      for (int flawed = 1; !try_sample(*stage, setup->tensor(place), stop, costs); ++flawed) {
        if (stop) return;
        if (flawed == kMostFlawedInARow) {
          throw core::MeasurementError(
              fmt::format("{} files in a row could not be decoded; has the data changed?", flawed));
        }
      }
      costs.prep_cpu_seconds = cpu.lap().count();
      lock.lock();
      slots[place / batch_size].costs.add(costs, 1);
      ++slots[place / batch_size].filled;
    }
  }

  /// Whether it filled the tensor. A file that cannot be used still costs its time.
  bool try_sample(prep::Stage& stage, std::span<std::byte> tensor, const core::Workers::StopFlag& stop,
                  core::StepCosts& costs) {
    const auto prepare = [&](std::span<const std::byte> bytes, std::string_view name) {
      const core::TimePoint began = core::now();
      const prep::Flaw flaw = stage.run(bytes, tensor);
      costs.prep_seconds += (core::now() - began).count();
      costs.batch_bytes += static_cast<double>(bytes.size());
      if (flaw != prep::Flaw::none) setup->skipped->add(name_of(flaw), name);
      return flaw == prep::Flaw::none;
    };
    if (!files) {
      const prep::HeldSample& sample = setup->held[next_held++ % setup->held.size()];
      return prepare(sample.bytes, sample.name);
    }
    const std::optional<io::FetchedFile> file = files->take(stop);
    if (!file) return false;
    costs.starved_seconds += file->awaited.count();
    costs.fetch_seconds += file->wall.count();
    costs.fetch_cpu_seconds += file->cpu.count();
    return prepare(file->data.bytes(), file->name);
  }

  std::shared_ptr<const prep::PrepSetup> setup;
  std::shared_ptr<io::ReadAhead> files;
  std::size_t batch_size;
  std::atomic<std::size_t> next_held = 0;
  std::mutex mutex;
  std::condition_variable_any has_room;
  std::vector<Slot> slots;
  std::size_t begun = 0;     ///< samples
  std::size_t released = 0;  ///< batches
};

Batcher::Batcher(const std::shared_ptr<const prep::PrepSetup>& setup, std::size_t batch_size, std::size_t depth,
                 const std::shared_ptr<io::ReadAhead>& files)
    : ring_(std::make_shared<Ring>(setup, batch_size, depth, files)),
      workers_(setup->threads, [ring = ring_](int thread, const auto& stop) { ring->work(thread, stop); }) {}

std::optional<Batch> Batcher::take() {
  static_cast<void>(workers_.finished());
  const std::lock_guard lock(ring_->mutex);
  const std::size_t index = taken_ % ring_->slots.size();
  Ring::Slot& slot = ring_->slots[index];
  if (slot.filled < ring_->batch_size) return std::nullopt;
  ++taken_;
  const core::Bytes size = ring_->batch_size * ring_->setup->tensor_size;
  return Batch{ring_->setup->tensors->bytes().subspan(index * size, size), std::exchange(slot, {}).costs};
}

void Batcher::release() {
  {
    const std::lock_guard lock(ring_->mutex);
    ++ring_->released;
  }
  ring_->has_room.notify_all();
}

std::size_t Batcher::samples_begun() const {
  const std::lock_guard lock(ring_->mutex);
  return ring_->begun;
}

std::size_t ring_depth(int threads, std::size_t batch_size) {
  return 2 + core::divide_up(static_cast<std::size_t>(threads), batch_size);
}

}  // namespace stallmap::pipeline
