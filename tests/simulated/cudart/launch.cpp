// The calls that nvcc's host code makes to register and launch kernels.
#include <cxxabi.h>

#include <map>
#include <mutex>

#include "simulated/cudart/context.hpp"
#include "simulated/cudart/twin.hpp"

using namespace stallmap::simulated;

namespace {

struct Kernels {
  std::mutex mutex;
  std::map<std::string, Binder> twins;
  std::map<const void*, std::string> stubs;
  void* module = nullptr;
};

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

thread_local Configuration pushed;

std::string demangle(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name, nullptr, nullptr, nullptr),
                                                    std::free);
  return text ? text.get() : name;
}

/// "ns::kernel<1>" from "void ns::kernel<1>(int)", or from what follows the & in a KernelTag's name.
std::string bare_name(std::string_view text) {
  if (text.starts_with('(')) text.remove_prefix(1);
  if (text.starts_with("void ")) text.remove_prefix(5);
  std::size_t end = 0;
  for (int depth = 0; end < text.size(); ++end) {
    if (depth == 0 && (text[end] == '(' || text[end] == '>')) break;
    if (text[end] == '<') ++depth;
    if (text[end] == '>') --depth;
  }
  return std::string(text.substr(0, end));
}

const Binder& twin_of(const void* stub) {
  auto& kernels = forever<Kernels>();
  const std::lock_guard lock(kernels.mutex);
  const std::string& name = kernels.stubs[stub];
  const auto found = kernels.twins.find(name);
  if (found == kernels.twins.end()) {
    throw Failure{cudaErrorInvalidDeviceFunction, "the kernel '" + name + "' has no twin"};
  }
  return found->second;
}

}  // namespace

Twin::Twin(const char* tag, Binder binder) {
  const std::string name = demangle(tag);
  forever<Kernels>().twins[bare_name(std::string_view(name).substr(name.find('&') + 1))] = std::move(binder);
}

cudaError_t cudaLaunchKernel(const void* func, dim3 grid, dim3 block, void** args, size_t sharedMem,
                             cudaStream_t stream) {
  return api([&] {
    require(grid.x >= 1 && grid.x <= 0x7fffffffU && block.x >= 1 && block.x <= 1024,
            cudaErrorInvalidConfiguration, "a launch needs 1 to 1024 threads in each of at least one block");
    require(grid.y == 1 && grid.z == 1 && block.y == 1 && block.z == 1 && sharedMem == 0,
            cudaErrorInvalidConfiguration, "twins have one dimension and no shared memory");
    BoundKernel kernel = twin_of(func)({grid.x, block.x}, args);
    enqueue_kernel(stream, "flip_kernel", kernel.cost, std::move(kernel.run));
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* func) {
  return api([&] {
    twin_of(func);
    *attr = {};
    attr->maxThreadsPerBlock = 1024;
    attr->numRegs = 32;
    attr->binaryVersion = attr->ptxVersion = 90;
  });
}

extern "C" {

void** __cudaRegisterFatBinary(void* /*binary*/) {
  return &forever<Kernels>().module;
}

void __cudaRegisterFatBinaryEnd(void** /*module*/) {}

void __cudaUnregisterFatBinary(void** /*module*/) {}

char __cudaInitModule(void** /*module*/) {
  return 1;
}

void __cudaRegisterVar(void** /*module*/, char* /*host*/, char* /*device*/, const char* /*name*/, int /*ext*/,
                       size_t /*size*/, int /*constant*/, int /*global*/) {}

void __cudaRegisterFunction(void** /*module*/, const char* stub, char* /*device*/, const char* name,
                            int /*limit*/, uint3* /*thread*/, uint3* /*block*/, dim3* /*block_size*/,
                            dim3* /*grid_size*/, int* /*warp_size*/) {
  const std::lock_guard lock(forever<Kernels>().mutex);
  forever<Kernels>().stubs[stub] = bare_name(demangle(name));
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  pushed = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream) {
  *grid = pushed.grid;
  *block = pushed.block;
  *shared_bytes = pushed.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = pushed.stream;
  return cudaSuccess;
}

// CUDA 13 launches through these two.

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
}
