#include "device/cuda/fabric_memory.hpp"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <bit>
#include <stdexcept>

#include "device/cuda/driver_call.hpp"
#include "record/packing.hpp"

namespace stallmap::device::cuda {

#if CUDA_VERSION >= 12040
namespace {

/// A reason to skip the fabric, which is no failure of the job.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Function>
Function* entry_point(const char* name) {
  auto* const function = driver_call<Function>(name, 12040);
  if (function == nullptr)
    throw Refusal(fmt::format("the driver has no {}; fabric handles need driver 550 or later", name));
  return function;
}

#define STALLMAP_DRIVER_CALL(name) entry_point<decltype(name)>(#name)

void require(CUresult code, const char* call) {
  if (code == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  STALLMAP_DRIVER_CALL(cuGetErrorName)(code, &name);
  throw Refusal(fmt::format(
      "{} gave {}; check that nvidia-imex runs on every node, and that the job may read a channel in "
      "/dev/nvidia-caps-imex-channels",
      call, name != nullptr ? name : "an unknown error"));
}

CUmemAllocationProp properties_for(int ordinal) {
  CUdevice gpu = 0;
  int supported = 0;
  require(STALLMAP_DRIVER_CALL(cuDeviceGet)(&gpu, ordinal), "cuDeviceGet");
  // A driver that does not know the attribute fails, and leaves the 0.
  STALLMAP_DRIVER_CALL(cuDeviceGetAttribute)(&supported, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, gpu);
  if (supported == 0) throw Refusal("the GPU or its driver has no fabric handles");
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_FABRIC;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal};
  return properties;
}

/// An allocation, its addresses and the mapping between them, undone as far as they were made.
class Mapping : base::Immovable {
 public:
  Mapping(int ordinal, base::Bytes size) : properties_(properties_for(ordinal)) {
    require(STALLMAP_DRIVER_CALL(cuMemGetAllocationGranularity)(&granularity_, &properties_,
                                                                CU_MEM_ALLOC_GRANULARITY_RECOMMENDED),
            "cuMemGetAllocationGranularity");
    size_ = base::round_up(size, granularity_);
  }

  ~Mapping() {
    cudaSetDevice(properties_.location.id);
    if (mapped_) unmap_(address_, size_);
    if (address_ != 0) free_addresses_(address_, size_);
    if (allocation_) release_(*allocation_);
  }

  /// Returns the handle for other processes.
  std::string create() {
    CUmemGenericAllocationHandle allocation{};
    require(STALLMAP_DRIVER_CALL(cuMemCreate)(&allocation, size_, &properties_, 0), "cuMemCreate");
    map(allocation);
    CUmemFabricHandle handle{};
    require(
        STALLMAP_DRIVER_CALL(cuMemExportToShareableHandle)(&handle, allocation, CU_MEM_HANDLE_TYPE_FABRIC, 0),
        "cuMemExportToShareableHandle");
    return record::pack(handle);
  }

  void import_from(const std::string& packed) {
    auto handle = record::Unpacker(packed).take<CUmemFabricHandle>();
    CUmemGenericAllocationHandle allocation{};
    require(
        STALLMAP_DRIVER_CALL(cuMemImportFromShareableHandle)(&allocation, &handle, CU_MEM_HANDLE_TYPE_FABRIC),
        "cuMemImportFromShareableHandle");
    map(allocation);
  }

  [[nodiscard]] std::byte* start() const { return std::bit_cast<std::byte*>(address_); }

 private:
  void map(CUmemGenericAllocationHandle allocation) {
    allocation_ = allocation;
    CUdeviceptr address = 0;
    require(STALLMAP_DRIVER_CALL(cuMemAddressReserve)(&address, size_, granularity_, 0, 0),
            "cuMemAddressReserve");
    address_ = address;
    require(STALLMAP_DRIVER_CALL(cuMemMap)(address_, size_, 0, allocation, 0), "cuMemMap");
    mapped_ = true;
    const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    require(STALLMAP_DRIVER_CALL(cuMemSetAccess)(address_, size_, &access, 1), "cuMemSetAccess");
  }

  // Looked up first, since a destructor cannot refuse.
  decltype(cuMemUnmap)* unmap_ = STALLMAP_DRIVER_CALL(cuMemUnmap);
  decltype(cuMemAddressFree)* free_addresses_ = STALLMAP_DRIVER_CALL(cuMemAddressFree);
  decltype(cuMemRelease)* release_ = STALLMAP_DRIVER_CALL(cuMemRelease);
  CUmemAllocationProp properties_;
  std::size_t granularity_ = 0;
  std::size_t size_ = 0;
  std::optional<CUmemGenericAllocationHandle> allocation_;
  CUdeviceptr address_ = 0;
  bool mapped_ = false;
};

}  // namespace

Shared allocate_on_fabric(int ordinal, base::Bytes size) try {
  const auto mapping = std::make_shared<Mapping>(ordinal, size);
  std::string handle = mapping->create();
  return {Region{{mapping, mapping->start()}}, std::move(handle)};
} catch (const Refusal& refusal) {
  return {.region = {}, .problem = refusal.what()};
}

Shared open_on_fabric(int ordinal, const std::string& handle, base::Bytes size) try {
  const auto mapping = std::make_shared<Mapping>(ordinal, size);
  mapping->import_from(handle);
  return {Region{{mapping, mapping->start()}}};
} catch (const Refusal& refusal) {
  return {.region = {}, .problem = refusal.what()};
}

#else

Shared allocate_on_fabric(int /*ordinal*/, base::Bytes /*size*/) {
  return {.region = {},
          .problem = "this stallmap was built with a CUDA before 12.4, which has no fabric handles"};
}

Shared open_on_fabric(int ordinal, const std::string& /*handle*/, base::Bytes size) {
  return allocate_on_fabric(ordinal, size);
}

#endif

}  // namespace stallmap::device::cuda
