// As with the real library, a transfer succeeds whether or not it is direct, and only the statistics tell.
#include <cufile.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <map>

#include "simulated/cudart/allocations.hpp"
#include "simulated/cudart/context.hpp"

using namespace stallmap::simulated;

namespace {

constexpr std::size_t kBlock = 4096;

struct Driver {
  std::mutex mutex;
  std::map<CUfileHandle_t, int> files;
  std::map<const void*, std::size_t> buffers;
  std::uintptr_t next_handle = 0x1000;
  int level = 0;
  bool counting = false;
  std::array<std::array<std::uint64_t, 2>, 2>
      counts{};  ///< by whether they wrote, then whether they were direct
};

struct Refusal {
  CUfileOpError code;
};

void demand(bool condition, CUfileOpError code, const char* misuse) {
  if (condition) return;
  report_misuse(misuse);
  throw Refusal{code};
}

template <class Body>
CUfileError_t call(Body body) {
  try {
    enter();
    const std::lock_guard lock(forever<Driver>().mutex);
    body(forever<Driver>());
    return {CU_FILE_SUCCESS, CUDA_SUCCESS};
  } catch (const Refusal& refusal) {
    return {refusal.code, CUDA_SUCCESS};
  } catch (const Failure& failure) {
    return {CU_FILE_CUDA_DRIVER_ERROR, static_cast<CUresult>(failure.code)};
  }
}

int gpu_holding(const void* first, std::size_t size) {
  const auto memory = find_allocation(first);
  const int gpu = memory && memory->on_device() ? memory->gpu : kHost;
  demand(gpu != kHost, CU_FILE_CUDA_MEMORY_TYPE_INVALID, "cuFile needs device memory");
  demand(memory && memory->holds(first, size), CU_FILE_CUDA_POINTER_RANGE_ERROR,
         "cuFile would run past the end of an allocation");
  return gpu;
}

/// Reads whole blocks into a buffer of its own, which suits O_DIRECT whatever was asked for.
ssize_t read_range(int file, std::byte* into, std::size_t size, std::size_t offset) {
  const std::size_t lead = offset % kBlock;
  const std::size_t whole = (lead + size) / kBlock * kBlock + kBlock;
  const std::unique_ptr<void, void (*)(void*)> blocks(std::aligned_alloc(kBlock, whole), std::free);
  const ssize_t got = ::pread(file, blocks.get(), whole, static_cast<off_t>(offset - lead));
  if (got < 0) return got;
  const std::size_t useful = std::min(size, std::max(static_cast<std::size_t>(got), lead) - lead);
  const DeviceAccess access;
  std::memcpy(into, static_cast<std::byte*>(blocks.get()) + lead, useful);
  return static_cast<ssize_t>(useful);
}

ssize_t write_range(int file, std::byte* from, std::size_t size, std::size_t offset) {
  const std::unique_ptr<void, void (*)(void*)> blocks(
      std::aligned_alloc(kBlock, size / kBlock * kBlock + kBlock), std::free);
  const DeviceAccess access;
  std::memcpy(blocks.get(), from, size);
  return ::pwrite(file, blocks.get(), size, static_cast<off_t>(offset));
}

ssize_t transfer(bool writes, CUfileHandle_t fh, void* bufPtr_base, size_t size, off_t file_offset,
                 off_t bufPtr_offset) {
  std::byte* into = static_cast<std::byte*>(bufPtr_base) + bufPtr_offset;
  int file = -1;
  int gpu = 0;
  bool direct = false;
  const CUfileError_t checked = call([&](Driver& driver) {
    demand(driver.files.contains(fh), CU_FILE_HANDLE_NOT_REGISTERED, "the file is not registered");
    demand(file_offset >= 0 && bufPtr_offset >= 0, CU_FILE_INVALID_VALUE, "an offset is negative");
    file = driver.files[fh];
    gpu = gpu_holding(into, size);
    const auto buffer = driver.buffers.find(bufPtr_base);
    direct = buffer != driver.buffers.end();
    demand(!direct || static_cast<std::size_t>(bufPtr_offset) + size <= buffer->second,
           CU_FILE_INVALID_MAPPING_RANGE, "the transfer runs past the registered range");
  });
  if (checked.err != CU_FILE_SUCCESS) return -static_cast<ssize_t>(checked.err);

  const char* forced = std::getenv("CUFILE_FORCE_COMPAT_MODE");
  direct = direct && (::fcntl(file, F_GETFL) & O_DIRECT) != 0 && !planted("no_gds", gpu) &&
           (size | static_cast<std::size_t>(file_offset | bufPtr_offset)) % kBlock == 0 &&
           (forced == nullptr || std::string_view(forced) != "true");
  const auto bytes = static_cast<double>(size);
  call([&](Driver& driver) { driver.counts.at(writes).at(direct) += driver.counting; });
  const Load load{writes ? gpu : kHost, writes ? kHost : gpu,
                  bytes / (pcie_rate(gpu) * (direct ? 1 : kStagedShare))};
  ssize_t result = -1;
  int error = EIO;
  perform(gpu, Clock::now(), {.loads = {load}, .device_bytes = bytes}, [&] {
    result = (writes ? write_range : read_range)(file, into, size, static_cast<std::size_t>(file_offset));
    error = errno;
    const DeviceAccess access;
    if (!writes && result > 0 && strikes("flip_cufile", gpu)) flip_bit(into, static_cast<std::size_t>(result));
  });
  errno = error;
  return result;
}

}  // namespace

CUfileError_t cuFileDriverOpen() {
  if (planted("no_driver")) hang();  // as cuFile 1.17 does
  return call([](Driver&) {});
}

CUfileError_t cuFileDriverClose() {
  return call([](Driver& driver) {
    driver.files.clear();
    driver.buffers.clear();
  });
}

CUfileError_t cuFileHandleRegister(CUfileHandle_t* fh, CUfileDescr_t* descr) {
  return call([&](Driver& driver) {
    demand(descr->type == CU_FILE_HANDLE_TYPE_OPAQUE_FD && descr->fs_ops == nullptr &&
               ::fcntl(descr->handle.fd, F_GETFL) >= 0,
           CU_FILE_INVALID_VALUE, "the descriptor must be zeroed, and then given its type and an open file");
    for (const auto& [handle, file] : driver.files) {
      demand(file != descr->handle.fd, CU_FILE_HANDLE_ALREADY_REGISTERED, "the file is registered already");
    }
    *fh = reinterpret_cast<CUfileHandle_t>(++driver.next_handle);  // NOLINT(performance-no-int-to-ptr)
    driver.files[*fh] = descr->handle.fd;
  });
}

void cuFileHandleDeregister(CUfileHandle_t fh) {
  call([&](Driver& driver) {
    demand(driver.files.erase(fh) == 1, CU_FILE_HANDLE_NOT_REGISTERED, "the file is not registered");
  });
}

CUfileError_t cuFileBufRegister(const void* bufPtr_base, size_t length, int /*flags*/) {
  return call([&](Driver& driver) {
    gpu_holding(bufPtr_base, length);
    demand(driver.buffers.emplace(bufPtr_base, length).second, CU_FILE_MEMORY_ALREADY_REGISTERED,
           "the buffer is registered already");
  });
}

CUfileError_t cuFileBufDeregister(const void* bufPtr_base) {
  return call([&](Driver& driver) {
    demand(driver.buffers.erase(bufPtr_base) == 1, CU_FILE_MEMORY_NOT_REGISTERED,
           "the buffer is not registered");
  });
}

ssize_t cuFileRead(CUfileHandle_t fh, void* bufPtr_base, size_t size, off_t file_offset, off_t bufPtr_offset) {
  return transfer(false, fh, bufPtr_base, size, file_offset, bufPtr_offset);
}

ssize_t cuFileWrite(CUfileHandle_t fh, const void* bufPtr_base, size_t size, off_t file_offset,
                    off_t bufPtr_offset) {
  return transfer(true, fh, const_cast<void*>(bufPtr_base), size, file_offset, bufPtr_offset);
}

#ifdef CUFILE_GPU_UUID_LEN
CUfileError_t cuFileSetStatsLevel(int level) {
  return call([&](Driver& driver) { driver.level = level; });
}

CUfileError_t cuFileStatsStart() {
  return call([](Driver& driver) { driver.counting = driver.level == 3; });
}

CUfileError_t cuFileStatsReset() {
  return call([](Driver& driver) { driver.counts = {}; });
}

CUfileError_t cuFileGetStatsL3(CUfileStatsLevel3_t* stats) {
  return call([&](Driver& driver) {
    *stats = {};
    stats->num_gpus = 1;
    CUfilePerGpuStats_t& gpu = stats->per_gpu_stats[0];
    std::tie(gpu.n_posix_reads, gpu.n_nvfs_reads) = std::tuple_cat(driver.counts[0]);
    std::tie(gpu.n_posix_writes, gpu.n_nvfs_writes) = std::tuple_cat(driver.counts[1]);
  });
}
#endif
