#include <map>

#include "simulated/cudart/context.hpp"
#include "simulated/cudart/stream.hpp"

using namespace stallmap::simulated;

namespace {

struct Event {
  int gpu = 0;
  bool timed = true;
  Marker record{};  ///< the latest
};

struct Events {
  std::mutex mutex;
  std::map<cudaEvent_t, Event> all;
  std::uintptr_t next_handle = 0x1000;
};

Event find(cudaEvent_t event) {
  auto& events = forever<Events>();
  const std::lock_guard lock(events.mutex);
  const auto found = events.all.find(event);
  require(found != events.all.end(), cudaErrorInvalidResourceHandle, "the event does not exist");
  return found->second;
}

}  // namespace

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api([&] {
    auto& events = forever<Events>();
    const std::lock_guard lock(events.mutex);
    *event = reinterpret_cast<cudaEvent_t>(++events.next_handle);  // NOLINT(performance-no-int-to-ptr)
    events.all[*event] = {current_gpu(), (flags & cudaEventDisableTiming) == 0};
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api([&] {
    find(event);
    const std::lock_guard lock(forever<Events>().mutex);
    forever<Events>().all.erase(event);
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api([&] {
    require(find(event).gpu == gpu_of_stream(stream), cudaErrorInvalidResourceHandle,
            "the event and the stream belong to different GPUs");
    Marker record = enqueue(stream, [](Time start) { return start; });
    const std::lock_guard lock(forever<Events>().mutex);
    forever<Events>().all[event].record = std::move(record);
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return api([&] {
    enqueue(stream, [record = find(event).record](Time start) {
      return record.valid() ? std::max(start, record.get()) : start;
    });
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return api([&] {
    const Event own = find(event);
    const bool done = reached(own.record);
    throw_if_poisoned(own.gpu);
    if (!done) throw Failure{cudaErrorNotReady};
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api([&] {
    const Event own = find(event);
    await(own.record);
    throw_if_poisoned(own.gpu);
  });
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  return api([&] {
    const Event first = find(start);
    const Event second = find(end);
    require(first.record.valid() && second.record.valid() && first.timed && second.timed,
            cudaErrorInvalidResourceHandle, "only recorded events with timing have a time");
    require(first.gpu == second.gpu, cudaErrorInvalidResourceHandle, "the events belong to different GPUs");
    if (!reached(first.record) || !reached(second.record)) throw Failure{cudaErrorNotReady};
    *ms = std::chrono::duration<float, std::milli>(second.record.get() - first.record.get()).count();
  });
}
