#include <algorithm>
#include <cstring>

#include "simulated/cudart/allocations.hpp"
#include "simulated/cudart/context.hpp"
#include "simulated/cudart/stream.hpp"

using namespace stallmap::simulated;

namespace {

/// One end of a copy.
struct End {
  End(const void* pointer, std::size_t size) : memory(find_allocation(pointer)) {
    require(pointer != nullptr && (!memory || memory->holds(pointer, size)), cudaErrorInvalidValue,
            "a copy runs past the end of an allocation");
  }
  [[nodiscard]] bool pageable() const { return !memory; }
  [[nodiscard]] int place() const { return memory && memory->on_device() ? memory->gpu : kHost; }
  [[nodiscard]] bool fits(bool device) const {
    return (memory && memory->managed) || device == (place() != kHost);
  }
  [[nodiscard]] bool mapped() const { return memory && memory->kind == Allocation::Kind::imported; }
  [[nodiscard]] double own_rate() const { return memory ? memory->rate : 0; }

  std::optional<Allocation> memory;
};

struct Route {
  double rate;
  const char* flip = "";
  int flip_gpu = kAny;
  int flip_peer = kAny;
};

Route route_of(const End& from, const End& to, Time when) {
  const int source = from.place();
  const int target = to.place();
  const double share = from.pageable() || to.pageable() ? kPageableShare : 1;
  if (source == kHost && target == kHost) return {kMemoryRate};
  if (source == kHost) return {share * pcie_rate(target), "flip_upload", target};
  if (target == kHost) return {share * pcie_rate(source), "flip_download", source};
  if (const double rate = std::max(from.own_rate(), to.own_rate()); rate > 0) {
    return {rate, "flip_peer", source, target};
  }
  if (source == target) return {kMemoryRate / 2 * memory_speed(source, when)};
  // Without peer access the copy still succeeds, through the host.
  const PeerPath path = peer_path(source, target);
  const bool direct = path.direct && (from.mapped() || to.mapped() || peer_enabled(source, target) ||
                                      peer_enabled(target, source));
  return {direct ? path.rate : kStagedShare * std::min(pcie_rate(source), pcie_rate(target)), "flip_peer",
          source, target};
}

/// Returns when the real call would: a pageable source has been staged, and a pageable target filled.
void copy(void* dst, const void* src, std::size_t size, cudaMemcpyKind kind, cudaStream_t stream, bool async) {
  const int gpu = gpu_of_stream(stream);
  if (size == 0) return;
  const End from(src, size);
  const End to(dst, size);
  require(kind == cudaMemcpyDefault ||
              (from.fits(kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice) &&
               to.fits(kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice)),
          cudaErrorInvalidValue, "the kind of copy does not match its pointers");

  std::shared_ptr<std::vector<std::byte>> staged;
  if (from.pageable()) {
    const auto* first = static_cast<const std::byte*>(src);
    staged = std::make_shared<std::vector<std::byte>>(first, first + size);
  }
  const Marker end = enqueue(stream, [=](Time start) {
    if (strikes("hang_copy", gpu)) hang();
    const Route route = route_of(from, to, start);
    const auto bytes = static_cast<double>(size);
    const Demand demand{.loads = {{from.place(), to.place(), bytes / route.rate}},
                        .device_bytes = (from.place() == gpu ? bytes : 0) + (to.place() == gpu ? bytes : 0)};
    return perform(gpu, start, demand, [&] {
      std::memmove(dst, staged ? staged->data() : src, size);
      if (strikes(route.flip, route.flip_gpu, route.flip_peer)) flip_bit(dst, size);
    });
  });
  const bool pinned_end = (!from.pageable() && from.place() == kHost) || to.place() == kHost;
  if (to.pageable() || (!async && pinned_end)) {
    await(end);
    throw_if_poisoned(gpu);
  }
}

}  // namespace

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return api([&] { copy(dst, src, count, kind, stream, true); });
}

cudaError_t cudaMemcpy(void* dst, const void* src, size_t count, cudaMemcpyKind kind) {
  return api([&] { copy(dst, src, count, kind, nullptr, false); });
}

cudaError_t cudaMemcpyPeerAsync(void* dst, int dstDevice, const void* src, int srcDevice, size_t count,
                                cudaStream_t stream) {
  return api([&] {
    require(End(dst, count).place() == gpu_of(dstDevice) && End(src, count).place() == gpu_of(srcDevice),
            cudaErrorInvalidValue, "the pointers of a peer copy are not on the GPUs named");
    copy(dst, src, count, cudaMemcpyDeviceToDevice, stream, true);
  });
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  return api([&] {
    const int gpu = gpu_of_stream(stream);
    if (count == 0) return;
    const End to(devPtr, count);
    require(!to.pageable(), cudaErrorInvalidValue, "pageable memory cannot be set");
    require(to.place() == kHost || to.place() == gpu || to.mapped() || peer_enabled(gpu, to.place()),
            cudaErrorInvalidValue, "another GPU's memory cannot be set without peer access");
    enqueue(stream, [=](Time start) {
      const auto bytes = static_cast<double>(count);
      const Load load{gpu, gpu, bytes / (kMemoryRate * memory_speed(gpu, start))};
      return perform(gpu, start, {.loads = {load}, .device_bytes = bytes},
                     [&] { std::memset(devPtr, value, count); });
    });
  });
}

cudaError_t cudaMemset(void* devPtr, int value, size_t count) {
  return cudaMemsetAsync(devPtr, value, count, nullptr);
}
