#include "device/cuda/release.hpp"

#include <cuda_runtime_api.h>

#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

namespace stallmap::device::cuda {
namespace {

class Releases {
 public:
  /// One for the process, like the driver's own state, and never freed, since its thread may never end.
  static Releases& all() {
    static auto& releases = *new Releases();  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
    return releases;
  }

  void add(std::function<void()> free) {
    // On the way to reporting a failure, the other ranks' roll call is waiting.
    const std::chrono::seconds patience(std::uncaught_exceptions() > 0 ? 1 : 5);
    std::unique_lock lock(mutex_);
    queue_.push_back(std::move(free));
    if (queue_.size() == 1) std::thread([this] { work(); }).detach();
    if (overdue_ || emptied_.wait_for(lock, patience, [&] { return queue_.empty(); })) return;
    overdue_ = true;
    ::on_exit(leave_if_stuck, this);
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    for (; !queue_.empty(); queue_.pop_front()) {
      std::function<void()> free = std::move(queue_.front());
      lock.unlock();
      free();
      free = nullptr;
      lock.lock();
    }
    overdue_ = false;
    emptied_.notify_all();
  }

  /// CUDA's own exit handlers, which come after this one, may wait for the GPU too.
  static void leave_if_stuck(int status, void* self) {
    auto& releases = *static_cast<Releases*>(self);
    const std::lock_guard lock(releases.mutex_);
    if (releases.queue_.empty()) return;
    static_cast<void>(std::fflush(nullptr));
    std::_Exit(status);
  }

  std::mutex mutex_;
  std::condition_variable emptied_;
  std::deque<std::function<void()>> queue_;
  bool overdue_ = false;
};

}  // namespace

void release(std::function<void()> free) {
  int gpu = 0;
  cudaGetDevice(&gpu);
  Releases::all().add([gpu, free = std::move(free)] {
    cudaSetDevice(gpu);  // or the new thread would make a context on GPU 0
    free();
  });
}

}  // namespace stallmap::device::cuda
