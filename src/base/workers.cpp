#include "base/workers.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stallmap::base {

struct Workers::State {
  std::stop_source stop;
  std::mutex mutex;
  std::condition_variable returned;
  std::size_t done = 0;
  std::exception_ptr error;
};

Workers::Workers(int count, const Body& body) : state_(std::make_shared<State>()) {
  const auto run = [state = state_, body](int index) {
    std::exception_ptr error;
    try {
      body(index, {state->stop.get_token()});
    } catch (...) {
      error = std::current_exception();
      state->stop.request_stop();
    }
    const std::lock_guard lock(state->mutex);
    if (!state->error) state->error = std::move(error);
    ++state->done;
    state->returned.notify_all();
  };
  try {
    for (int index = 0; index < count; ++index) threads_.emplace_back(run, index);
  } catch (const std::system_error& error) {
    release();
    throw MeasurementError(fmt::format("cannot start {}: {}; ask for fewer, or raise ulimit -u",
                                       counted(count, "thread"), error.what()));
  }
}

Workers::~Workers() {
  release();
}

void Workers::request_stop() {
  state_->stop.request_stop();
}

bool Workers::finished() const {
  const std::lock_guard lock(state_->mutex);
  if (state_->error) std::rethrow_exception(state_->error);
  return state_->done == threads_.size();
}

void Workers::await(Seconds limit) const {
  std::unique_lock lock(state_->mutex);
  state_->returned.wait_for(lock, limit, [&] { return state_->done == threads_.size(); });
}

void Workers::release() {
  request_stop();
  std::unique_lock lock(state_->mutex);
  const bool all_returned = state_->returned.wait_for(lock, std::chrono::milliseconds(200),
                                                      [&] { return state_->done == threads_.size(); });
  lock.unlock();
  for (std::thread& thread : threads_) all_returned ? thread.join() : thread.detach();
}

}  // namespace stallmap::base
