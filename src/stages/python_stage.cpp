#include <atomic>
#include <mutex>

#include "stages/python_worker.hpp"

namespace stallmap::stages {
namespace {

/// Workers outlive the probes, as a loader's persistent workers do, since an import can take many seconds.
class Pool {
 public:
  Pool(std::string module, std::string function, StageOptions options)
      : module_(std::move(module)), function_(std::move(function)), options_(std::move(options)) {}

  void reserve(int count, std::span<const std::byte> sample) {
    const std::lock_guard lock(mutex_);
    const base::Stopwatch watch;
    while (std::ssize(idle_) < count)
      idle_.push_back(std::make_unique<PythonWorker>(module_, function_, options_));
    try {
      for (const auto& worker : idle_) worker->await_start();
      std::vector<PythonWorker*> cold;
      for (const auto& worker : idle_) {
        if (!worker->warm() && !sample.empty()) cold.emplace_back(worker.get())->send(sample);
      }
      for (PythonWorker* worker : cold) worker->receive({});
    } catch (...) {
      idle_.clear();
      throw;
    }
    add_start_time(watch.wall());
  }

  void add_start_time(base::Seconds time) { start_seconds_ += time.count(); }
  [[nodiscard]] base::Seconds start_time() const { return base::Seconds(start_seconds_.load()); }

  std::unique_ptr<PythonWorker> borrow() {
    for (;; reserve(1, {})) {
      const std::lock_guard lock(mutex_);
      if (idle_.empty()) continue;
      std::unique_ptr<PythonWorker> worker = std::move(idle_.back());
      idle_.pop_back();
      return worker;
    }
  }

  void give_back(std::unique_ptr<PythonWorker> worker) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(worker));
  }

 private:
  std::string module_;
  std::string function_;
  StageOptions options_;
  std::atomic<double> start_seconds_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<PythonWorker>> idle_;
};

class PythonStage final : public Stage, base::Immovable {
 public:
  explicit PythonStage(std::shared_ptr<Pool> pool)
      : pool_(std::move(pool)),
        worker_(pool_->borrow()),
        cpu_(worker_->cpu_time()),
        cpu_wait_(worker_->cpu_wait()) {
    worker_->adopt();
  }
  ~PythonStage() override {
    if (sound_) pool_->give_back(std::move(worker_));
  }

  Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) override {
    sound_ = false;
    if (!worker_->warm()) {
      const base::Stopwatch watch;
      worker_->send(file);
      worker_->receive({});
      pool_->add_start_time(watch.wall());
      cpu_ = worker_->cpu_time();
    }
    worker_->send(file);
    const std::optional<base::Bytes> size = worker_->receive(tensor);
    sound_ = true;
    size_ = std::max<base::Bytes>(size.value_or(0), 1);
    return size ? Flaw::none : Flaw::rejected;
  }

  [[nodiscard]] base::Bytes result_size() const override { return size_; }

  base::Seconds take_outside_cpu() override {
    const base::Seconds before = std::exchange(cpu_, std::max(cpu_, worker_->cpu_time()));
    return cpu_ - before;
  }

  base::Seconds take_outside_cpu_wait() override {
    const base::Seconds before = std::exchange(cpu_wait_, worker_->cpu_wait());
    return std::max(cpu_wait_ - before, base::Seconds(0));
  }

 private:
  std::shared_ptr<Pool> pool_;
  std::unique_ptr<PythonWorker> worker_;
  base::Seconds cpu_;
  base::Seconds cpu_wait_;
  base::Bytes size_ = 0;
  bool sound_ = true;
};

}  // namespace

StageKind python_stage(const std::string& module, const std::string& function, const StageOptions& options) {
  const auto pool = std::make_shared<Pool>(module, function, options);
  return {"",
          Content::bytes,
          0,
          0,
          [pool](std::uint64_t) { return std::make_unique<PythonStage>(pool); },
          [pool](int stages, std::span<const std::byte> sample) { pool->reserve(stages, sample); },
          [pool] { return pool->start_time(); }};
}

}  // namespace stallmap::stages
