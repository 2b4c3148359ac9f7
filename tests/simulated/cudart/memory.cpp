#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "simulated/cudart/allocations.hpp"
#include "simulated/cudart/context.hpp"
#include "simulated/cudart/stream.hpp"

using namespace stallmap::simulated;
using Kind = Allocation::Kind;

namespace {

std::size_t free_memory(int gpu) {
  return usable_memory(gpu) - std::min(usable_memory(gpu), memory_in_use(gpu));
}

std::byte* map_host(std::size_t size) {
  void* base = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw Failure{cudaErrorMemoryAllocation};
  return static_cast<std::byte*>(base);
}

/// Waits for work in flight, as the real calls may.
void release(const Allocation& allocation) {
  drain(allocation.gpu == kHost ? kAny : allocation.gpu);
  remove_allocation(allocation.base);
  if (allocation.kind != Kind::registered) ::munmap(allocation.base, allocation.size);
}

}  // namespace

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return api([&] {
    *free = free_memory(current_gpu());
    *total = kMemoryBytes;
  });
}

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  return api([&] {
    *devPtr = nullptr;
    if (size == 0) return;
    if (size > free_memory(current_gpu())) throw Failure{cudaErrorMemoryAllocation};
    const int file = make_device_file(size);
    std::byte* base = map_device_file(file, size);
    add_allocation({.kind = Kind::device, .base = base, .size = size, .gpu = current_gpu(), .file = file});
    *devPtr = base;
  });
}

cudaError_t cudaMallocManaged(void** devPtr, size_t size, unsigned /*flags*/) {
  return api([&] {
    require(size > 0, cudaErrorInvalidValue, "managed memory cannot be empty");
    if (size > free_memory(current_gpu()) && planted("no_concurrent_managed", current_gpu())) {
      throw Failure{cudaErrorMemoryAllocation};
    }
    const auto managed = std::make_shared<ManagedPages>();
    std::byte* base = map_host(size);
    managed->pages.resize((size + ManagedPages::kSize - 1) / ManagedPages::kSize);
    add_allocation({.kind = Kind::managed, .base = base, .size = size, .managed = managed});
    *devPtr = base;
  });
}

cudaError_t cudaFree(void* devPtr) {
  return api([&] {
    if (devPtr == nullptr) return;
    const auto found = find_allocation(devPtr);
    if (!found || found->base != devPtr || (found->kind != Kind::device && found->kind != Kind::managed)) {
      throw Failure{cudaErrorInvalidValue, "cudaFree needs a pointer from cudaMalloc or cudaMallocManaged"};
    }
    release(*found);
    if (found->kind != Kind::device) return;
    const bool unshared = ::flock(found->file, LOCK_EX | LOCK_NB) == 0;  // importers hold a shared lock
    ::close(found->file);
    require(unshared, cudaErrorInvalidValue, "memory was freed while another process had it open");
  });
}

cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned /*flags*/) {
  return api([&] {
    *pHost = nullptr;
    if (size == 0) return;
    std::byte* base = map_host(size);
    add_allocation({Kind::pinned, base, size});
    *pHost = base;
  });
}

cudaError_t cudaMallocHost(void** ptr, size_t size) {
  return cudaHostAlloc(ptr, size, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void* ptr) {
  return api([&] {
    if (ptr == nullptr) return;
    const auto found = find_allocation(ptr);
    if (!found || found->base != ptr || found->kind != Kind::pinned) {
      throw Failure{cudaErrorInvalidValue, "cudaFreeHost needs a pointer from cudaHostAlloc"};
    }
    release(*found);
  });
}

cudaError_t cudaHostRegister(void* ptr, size_t size, unsigned /*flags*/) {
  return api([&] {
    require(ptr != nullptr && size > 0, cudaErrorInvalidValue, "there is nothing to register");
    require(!overlaps_allocation(ptr, size), cudaErrorHostMemoryAlreadyRegistered,
            "the range overlaps memory that CUDA knows");
    if (planted("no_pinning", current_gpu())) throw Failure{cudaErrorMemoryAllocation};
    add_allocation({Kind::registered, static_cast<std::byte*>(ptr), size});
  });
}

cudaError_t cudaHostUnregister(void* ptr) {
  return api([&] {
    const auto found = find_allocation(ptr);
    if (!found || found->base != ptr || found->kind != Kind::registered) {
      throw Failure{cudaErrorHostMemoryNotRegistered, "cudaHostUnregister needs a registered pointer"};
    }
    release(*found);
  });
}

cudaError_t cudaHostGetDevicePointer(void** pDevice, void* pHost, unsigned flags) {
  return api([&] {
    const auto found = find_allocation(pHost);
    require(flags == 0 && found && (found->kind == Kind::pinned || found->kind == Kind::registered),
            cudaErrorInvalidValue, "only pinned memory has a device pointer");
    *pDevice = pHost;
  });
}
