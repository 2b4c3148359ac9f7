#include "run/worker_loader.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cstring>

#include "base/error.hpp"

namespace stallmap::run {
namespace {

/// PyTorch stacks a batch in new memory, which a worker shares. The page faults cost more than the copy.
void collate(std::span<const std::byte> tensors, bool shared) {
  void* memory = ::mmap(nullptr, tensors.size(), PROT_READ | PROT_WRITE,
                        MAP_ANONYMOUS | (shared ? MAP_SHARED : MAP_PRIVATE), -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  std::memcpy(memory, tensors.data(), tensors.size());
  ::munmap(memory, tensors.size());
}

}  // namespace

struct WorkerLoader::Shared {
  std::shared_ptr<const stages::PrepSetup> setup;
  LoaderPlan plan;
  std::shared_ptr<data::RankFiles> files;
  std::shared_ptr<data::RankFiles> cached;
  data::ReadLedger ledger{};
  std::atomic<std::size_t> begun = 0;  ///< samples

  std::mutex mutex{};
  std::condition_variable_any was_asked{};
  std::condition_variable was_made{};
  std::size_t asked = 0;  ///< batches
  std::vector<std::optional<Batch>> made = std::vector<std::optional<Batch>>(plan.slots());
};

class WorkerLoader::Worker {
 public:
  Worker(Shared& shared, int number, const base::Workers::StopFlag& stop)
      : shared_(&shared),
        stop_(&stop),
        cold_(shared.ledger, shared.files),
        stage_(shared.setup->stage.make(shared.setup->seed + static_cast<std::uint64_t>(number))) {
    if (shared.cached) warm_.emplace(shared.cached);
  }

  /// Nothing if it was stopped.
  std::optional<Batch> make(std::size_t slot) {
    const LoaderPlan& plan = shared_->plan;
    const stages::PrepSetup& setup = *shared_->setup;
    const base::Bytes size = plan.batch_size * setup.tensor_size;
    Batch batch{setup.tensors->bytes().subspan(slot * size, size), {}};
    const base::Seconds waited = base::thread_cpu_wait();
    const base::Stopwatch watch;
    for (std::size_t sample = 0, flawed = 0; sample < plan.batch_size;) {
      ++shared_->begun;
      const std::optional<data::Sample> read = read_sample(batch.costs);
      if (!read) return std::nullopt;
      const stages::Flaw flaw = stage_->prepare(*read, setup.tensor(slot * plan.batch_size + sample));
      if (flaw == stages::Flaw::none) {
        ++sample;
        flawed = 0;
      } else {
        skip_flawed(setup, flaw, read->name, ++flawed);
      }
    }
    const base::Seconds pause = plan.sample_wait * plan.batch_size;
    std::unique_lock lock(sleeper_);
    if (pause.count() > 0) never_.wait_for(lock, stop_->token, pause, [] { return false; });
    collate(batch.tensors, plan.workers > 0);
    book(watch, std::fmax((base::thread_cpu_wait() - waited).count(), 0), pause.count(), batch);
    return batch;
  }

 private:
  /// Unpacking is left out of the costs, and so counts as prep.
  std::optional<data::Sample> read_file(record::StepCosts& costs) {
    cached_due_ += shared_->plan.cached_share;
    const bool cached = cached_due_ >= 0.5;
    cached_due_ -= cached ? 1 : 0;
    if (cached && !warm_) return held_.next();
    while (!*stop_) {
      if (std::optional<data::Sample> sample = unpacker_.next()) return sample;
      const base::Stopwatch watch;
      if (auto read = cached ? warm_.value().next(*stop_) : cold_.next(*stop_)) unpacker_.add(std::move(*read));
      costs.fetch_seconds += watch.wall().count();
      costs.fetch_cpu_seconds += watch.cpu().count();
    }
    return std::nullopt;
  }

  /// A sample may be several files, of which one is prepared.
  std::optional<data::Sample> read_sample(record::StepCosts& costs) {
    std::optional<data::Sample> sample;
    for (reads_due_ += shared_->plan.reads_per_sample; reads_due_ >= 0.5 && !*stop_; --reads_due_) {
      sample = read_file(costs);
      if (sample) costs.batch_bytes += static_cast<double>(sample->stored_size);
    }
    return *stop_ ? std::nullopt : sample;
  }

  /// Asking for the wait for a CPU costs more than a small read does, so it is known only for the whole batch.
  /// Prep's time off the CPU is taken to be that wait, as far as it goes, and the rest of it was the reads'.
  void book(const base::Stopwatch& watch, double cpu_wait, double pause, Batch& batch) {
    record::StepCosts& costs = batch.costs;
    costs.prep_seconds = watch.wall().count() - costs.fetch_seconds;
    costs.prep_cpu_seconds = (watch.cpu() + stage_->take_outside_cpu()).count() - costs.fetch_cpu_seconds;
    cpu_wait += stage_->take_outside_cpu_wait().count();
    const double off_cpu = std::max(costs.prep_seconds - costs.prep_cpu_seconds - pause, 0.0);
    const double in_prep = std::min(cpu_wait, off_cpu);
    const double in_reads = std::max(costs.fetch_seconds - costs.fetch_cpu_seconds, 0.0);
    batch.more.storage_seconds = std::max(in_reads - (cpu_wait - in_prep), 0.0);
    batch.more.queue_seconds = in_prep + in_reads - batch.more.storage_seconds;
    batch.more.blocked_seconds = pause + off_cpu - in_prep;
  }

  Shared* shared_;
  const base::Workers::StopFlag* stop_;
  data::ReadLedger::Reader cold_;
  std::optional<data::SampleStream> warm_;
  std::unique_ptr<stages::Stage> stage_;
  double cached_due_ = 0;
  double reads_due_ = 0;
  std::atomic<std::size_t> next_held_ = 0;
  stages::HeldReader held_{shared_->setup->held, next_held_};
  data::Unpacker unpacker_{shared_->files.get()};
  std::mutex sleeper_;
  std::condition_variable_any never_;
};

WorkerLoader::WorkerLoader(const std::shared_ptr<const stages::PrepSetup>& setup, const LoaderPlan& plan,
                           const std::shared_ptr<data::RankFiles>& files,
                           const std::shared_ptr<data::RankFiles>& cached)
    : shared_(new Shared{.setup = setup, .plan = plan, .files = files, .cached = cached}),
      workers_(setup->threads, [shared = shared_](int number, const base::Workers::StopFlag& stop) {
        Worker worker(*shared, number, stop);
        std::unique_lock lock(shared->mutex);
        for (auto batch = static_cast<std::size_t>(number);
             base::wait_unless_stopped(shared->was_asked, lock, stop, [&] { return batch < shared->asked; });
             batch += static_cast<std::size_t>(shared->setup->threads)) {
          const std::size_t slot = batch % shared->made.size();
          lock.unlock();
          const std::optional<Batch> made = worker.make(slot);
          lock.lock();
          shared->made[slot] = made;
          shared->was_made.notify_one();
        }
      }) {}

void WorkerLoader::ask_for(std::size_t batches) {
  const std::lock_guard lock(shared_->mutex);
  if (const std::size_t asked = std::min(taken_ + batches, epoch_end_); asked > shared_->asked) {
    shared_->asked = asked;
    shared_->was_asked.notify_all();
  }
}

void WorkerLoader::begin_epoch() {
  const LoaderPlan& plan = shared_->plan;
  epoch_end_ = plan.epoch_steps > 0 ? taken_ + plan.epoch_steps : SIZE_MAX;
  ask_for(plan.workers * plan.prefetch);
}

std::optional<Batch> WorkerLoader::take() {
  static_cast<void>(workers_.finished());
  ask_for(1);
  std::optional<Batch> batch;
  {
    const std::lock_guard lock(shared_->mutex);
    batch.swap(shared_->made[taken_ % shared_->made.size()]);
  }
  if (!batch) return batch;
  ++taken_;
  ask_for(shared_->plan.workers * shared_->plan.prefetch);
  return batch;
}

void WorkerLoader::await(base::Seconds limit) {
  std::unique_lock lock(shared_->mutex);
  shared_->was_made.wait_for(lock, limit,
                             [&] { return shared_->made[taken_ % shared_->made.size()].has_value(); });
}

std::size_t WorkerLoader::samples_begun() const {
  return shared_->begun;
}

data::FetchRow WorkerLoader::reads(int rank) const {
  return shared_->ledger.row(rank, *shared_->files);
}

}  // namespace stallmap::run
