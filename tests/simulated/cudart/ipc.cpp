// A handle names the exporter's memfd, which the importer opens again through /proc.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "simulated/cudart/allocations.hpp"
#include "simulated/cudart/context.hpp"
#include "simulated/cudart/stream.hpp"

using namespace stallmap::simulated;

namespace {

struct Handle {
  std::size_t host;
  std::size_t size;
  ino_t inode;
  pid_t process;
  int file;
  int gpu;
};
static_assert(sizeof(Handle) <= sizeof(cudaIpcMemHandle_t));

ino_t inode_of(int file) {
  struct stat status {};
  return ::fstat(file, &status) == 0 ? status.st_ino : 0;
}

std::size_t this_host() {
  return std::hash<std::string>()(host_name());
}

}  // namespace

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* devPtr) {
  return api([&] {
    const auto found = find_allocation(devPtr);
    if (!found || found->base != devPtr || found->kind != Allocation::Kind::device) {
      throw Failure{cudaErrorInvalidValue, "only the base of a cudaMalloc block can be exported"};
    }
    const Handle own{this_host(), found->size, inode_of(found->file), ::getpid(), found->file, found->gpu};
    *handle = {};
    std::memcpy(handle->reserved, &own, sizeof own);
  });
}

cudaError_t cudaIpcOpenMemHandle(void** devPtr, cudaIpcMemHandle_t handle, unsigned flags) {
  return api([&] {
    Handle theirs{};
    std::memcpy(&theirs, handle.reserved, sizeof theirs);
    const int gpu = current_gpu();
    require(flags == cudaIpcMemLazyEnablePeerAccess, cudaErrorInvalidValue,
            "the flags must enable peer access");
    require(theirs.host == this_host(), cudaErrorInvalidResourceHandle, "the handle is not from this host");
    require(theirs.process != ::getpid(), cudaErrorDeviceUninitialized, "a process cannot open its own handle");
    if (planted("no_ipc", gpu, theirs.gpu)) throw Failure{cudaErrorInvalidValue};
    if (gpu != theirs.gpu && !peer_path(gpu, theirs.gpu).direct) throw Failure{cudaErrorPeerAccessUnsupported};

    const std::string path = "/proc/" + std::to_string(theirs.process) + "/fd/" + std::to_string(theirs.file);
    const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0 || inode_of(file) != theirs.inode) {
      ::close(file);
      throw Failure{cudaErrorInvalidResourceHandle, "the exporter has freed the memory"};
    }
    ::flock(file, LOCK_SH);
    std::byte* base = map_device_file(file, theirs.size);
    add_allocation({Allocation::Kind::imported, base, theirs.size, theirs.gpu, gpu, file});
    *devPtr = base;
  });
}

cudaError_t cudaIpcCloseMemHandle(void* devPtr) {
  return api([&] {
    const auto found = find_allocation(devPtr);
    if (!found || found->base != devPtr || found->kind != Allocation::Kind::imported) {
      throw Failure{cudaErrorInvalidValue, "cudaIpcCloseMemHandle needs a pointer from cudaIpcOpenMemHandle"};
    }
    drain(found->mapped_by);
    remove_allocation(devPtr);
    ::munmap(devPtr, found->size);
    ::close(found->file);
  });
}
