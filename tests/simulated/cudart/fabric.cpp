// The driver's calls for memory on an NVLink fabric, which programs reach through the runtime's entry points.
// A handle names the exporter's memfd, so the simulated nodes must share /proc.
#include <cuda.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "simulated/cudart/allocations.hpp"
#include "simulated/cudart/context.hpp"
#include "simulated/cudart/stream.hpp"

#if CUDA_VERSION >= 12040

namespace stallmap::simulated {
namespace {

constexpr std::size_t kGranularity = std::size_t{2} << 20U;

/// Also what a fabric handle holds.
struct Block {
  std::size_t size;
  pid_t process;
  int file;
  int gpu;
  double speed;  ///< of its GPU's links
};
static_assert(sizeof(Block) <= sizeof(CUmemFabricHandle));

struct Held {
  Block block;
  bool imported;
};

struct Range {
  std::size_t size;
  std::optional<Held> mapped{};
};

struct Fabric {
  std::mutex mutex;
  std::map<CUmemGenericAllocationHandle, Held> held;
  std::map<CUdeviceptr, Range> ranges;
  CUmemGenericAllocationHandle next = 1;
};

template <class Body>
CUresult driver(Body body) {
  auto& fabric = forever<Fabric>();
  const std::lock_guard lock(fabric.mutex);
  try {
    enter();
    body(fabric);
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    if (!failure.misuse.empty()) report_misuse(failure.misuse);
    return static_cast<CUresult>(failure.code);  // the two APIs number these errors alike
  }
}

void expect(bool condition, const char* misuse) {
  require(condition, cudaErrorInvalidValue, misuse);
}

void need_imex() {
  if (planted("no_imex", current_gpu())) throw Failure{cudaErrorNotPermitted};
}

double speed_of(int gpu) {
  return planted("slow_peer", gpu).value_or(1);
}

Held& held(Fabric& fabric, CUmemGenericAllocationHandle handle) {
  expect(fabric.held.contains(handle), "the allocation does not exist");
  return fabric.held.at(handle);
}

Range& range(Fabric& fabric, CUdeviceptr address, std::size_t size) {
  expect(fabric.ranges.contains(address) && fabric.ranges.at(address).size == size,
         "the range was not reserved");
  return fabric.ranges.at(address);
}

std::byte* pointer(CUdeviceptr address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

CUresult error_name(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_NOT_PERMITTED ? "CUDA_ERROR_NOT_PERMITTED" : "CUDA_ERROR_INVALID_VALUE";
  return CUDA_SUCCESS;
}

CUresult device_get(CUdevice* device, int ordinal) {
  return driver([&](Fabric&) { *device = ordinal_of(gpu_of(ordinal)); });
}

CUresult attribute(int* value, CUdevice_attribute what, CUdevice /*device*/) {
  return driver([&](Fabric&) {
    expect(what == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, "that driver attribute is not simulated");
    *value = 1;
  });
}

CUresult granularity(std::size_t* size, const CUmemAllocationProp* /*properties*/,
                     CUmemAllocationGranularity_flags /*option*/) {
  return driver([&](Fabric&) { *size = kGranularity; });
}

CUresult create(CUmemGenericAllocationHandle* handle, std::size_t size, const CUmemAllocationProp* properties,
                unsigned long long flags) {
  return driver([&](Fabric& fabric) {
    expect(size % kGranularity == 0 && flags == 0, "the size must be a multiple of the granularity");
    expect(properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
               properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_FABRIC &&
               properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
           "only pinned GPU memory with a fabric handle is simulated");
    need_imex();
    const int gpu = gpu_of(properties->location.id);
    fabric.held[*handle = fabric.next++] = {{size, ::getpid(), make_device_file(size), gpu, speed_of(gpu)},
                                            false};
  });
}

CUresult export_handle(void* shareable, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                       unsigned long long flags) {
  return driver([&](Fabric& fabric) {
    expect(type == CU_MEM_HANDLE_TYPE_FABRIC && flags == 0, "the memory was made for a fabric handle");
    std::memcpy(shareable, &held(fabric, handle).block, sizeof(Block));
  });
}

CUresult import_handle(CUmemGenericAllocationHandle* handle, void* shareable, CUmemAllocationHandleType type) {
  return driver([&](Fabric& fabric) {
    expect(type == CU_MEM_HANDLE_TYPE_FABRIC, "only fabric handles are simulated");
    need_imex();
    Block block{};
    std::memcpy(&block, shareable, sizeof block);
    const std::string path = "/proc/" + std::to_string(block.process) + "/fd/" + std::to_string(block.file);
    block.file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
    expect(block.file >= 0, "the exporter has released the memory");
    ::flock(block.file, LOCK_SH);
    fabric.held[*handle = fabric.next++] = {block, true};
  });
}

CUresult release(CUmemGenericAllocationHandle handle) {
  return driver([&](Fabric& fabric) {
    const Held own = held(fabric, handle);
    if (!own.imported && ::flock(own.block.file, LOCK_EX | LOCK_NB) != 0)
      report_misuse("fabric memory was released while another process holds it");
    ::close(own.block.file);
    fabric.held.erase(handle);
  });
}

CUresult reserve(CUdeviceptr* address, std::size_t size, std::size_t /*alignment*/, CUdeviceptr /*hint*/,
                 unsigned long long flags) {
  return driver([&](Fabric& fabric) {
    expect(size % kGranularity == 0 && flags == 0, "the size must be a multiple of the granularity");
    *address =
        reinterpret_cast<CUdeviceptr>(::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    fabric.ranges[*address] = {size};
  });
}

CUresult free_addresses(CUdeviceptr address, std::size_t size) {
  return driver([&](Fabric& fabric) {
    expect(!range(fabric, address, size).mapped, "addresses must be unmapped before they are freed");
    ::munmap(pointer(address), size);
    fabric.ranges.erase(address);
  });
}

CUresult map(CUdeviceptr address, std::size_t size, std::size_t offset, CUmemGenericAllocationHandle handle,
             unsigned long long flags) {
  return driver([&](Fabric& fabric) {
    const Held& own = held(fabric, handle);
    expect(offset == 0 && flags == 0 && size == own.block.size, "an allocation is mapped whole");
    range(fabric, address, size).mapped = own;
  });
}

/// Until this call, nothing can touch the mapping.
CUresult set_access(CUdeviceptr address, std::size_t size, const CUmemAccessDesc* access, std::size_t count) {
  return driver([&](Fabric& fabric) {
    const std::optional<Held>& own = range(fabric, address, size).mapped;
    if (!own) throw Failure{cudaErrorInvalidValue, "access is set after mapping"};
    expect(count == 1 && access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE, "one GPU gets full access");
    const int gpu = gpu_of(access->location.id);
    // Another node's GPU gets a number of its own, so that its paths are not taken for this node's.
    const int place = own->block.gpu + (own->imported ? gpu_count() : 0);
    const double rate = own->imported ? 2 * kNvlinkRate * std::min(own->block.speed, speed_of(gpu)) : 0;
    map_device_file(own->block.file, size, pointer(address));
    add_allocation({Allocation::Kind::imported, pointer(address), size, place, gpu, -1, rate});
  });
}

CUresult unmap(CUdeviceptr address, std::size_t size) {
  return driver([&](Fabric& fabric) {
    range(fabric, address, size).mapped.reset();
    remove_allocation(pointer(address));
    ::mprotect(pointer(address), size, PROT_NONE);
  });
}

/// The file is no real dma-buf, so a NIC refuses it, and takes the memory by its address.
CUresult export_range(void* handle, CUdeviceptr address, std::size_t size, CUmemRangeHandleType type,
                      unsigned long long flags) {
  return driver([&](Fabric&) {
    const auto page = static_cast<std::size_t>(::getpagesize());
    const auto found = find_allocation(pointer(address));
    expect(found && found->kind == Allocation::Kind::device &&
               pointer(address) + size <= found->base + found->size,
           "the range is not within one cudaMalloc");
    expect(address % page == 0 && size % page == 0, "a dma-buf's range must be whole pages");
    expect(type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && flags == 0, "only a plain dma-buf is simulated");
    *static_cast<int*>(handle) = ::fcntl(found.value().file, F_DUPFD_CLOEXEC, 0);
  });
}

/// The template's argument holds each stand-in to the header's signature.
template <class Function>
void* as(Function* function) {
  return reinterpret_cast<void*>(function);
}

void* entry_point(std::string_view symbol) {
  const std::map<std::string_view, void*> known{
      {"cuGetErrorName", as<decltype(cuGetErrorName)>(error_name)},
      {"cuDeviceGet", as<decltype(cuDeviceGet)>(device_get)},
      {"cuDeviceGetAttribute", as<decltype(cuDeviceGetAttribute)>(attribute)},
      {"cuMemGetAllocationGranularity", as<decltype(cuMemGetAllocationGranularity)>(granularity)},
      {"cuMemGetHandleForAddressRange", as<decltype(cuMemGetHandleForAddressRange)>(export_range)},
      {"cuMemCreate", as<decltype(cuMemCreate)>(create)},
      {"cuMemExportToShareableHandle", as<decltype(cuMemExportToShareableHandle)>(export_handle)},
      {"cuMemImportFromShareableHandle", as<decltype(cuMemImportFromShareableHandle)>(import_handle)},
      {"cuMemRelease", as<decltype(cuMemRelease)>(release)},
      {"cuMemAddressReserve", as<decltype(cuMemAddressReserve)>(reserve)},
      {"cuMemAddressFree", as<decltype(cuMemAddressFree)>(free_addresses)},
      {"cuMemMap", as<decltype(cuMemMap)>(map)},
      {"cuMemSetAccess", as<decltype(cuMemSetAccess)>(set_access)},
      {"cuMemUnmap", as<decltype(cuMemUnmap)>(unmap)}};
  return known.contains(symbol) && !planted("no_fabric_calls") ? known.at(symbol) : nullptr;
}

cudaError_t look_up(const char* symbol, void** function, cudaDriverEntryPointQueryResult* status) {
  return api([&] {
    *function = entry_point(symbol);
    if (status != nullptr)
      *status = *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  });
}

}  // namespace
}  // namespace stallmap::simulated

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr, unsigned /*cudaVersion*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* driverStatus) {
  return stallmap::simulated::look_up(symbol, funcPtr, driverStatus);
}
#else
cudaError_t cudaGetDriverEntryPoint(const char* symbol, void** funcPtr, unsigned long long /*flags*/,
                                    cudaDriverEntryPointQueryResult* driverStatus) {
  return stallmap::simulated::look_up(symbol, funcPtr, driverStatus);
}
#endif

#endif
