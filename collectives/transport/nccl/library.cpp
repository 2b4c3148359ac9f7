#include "collectives/transport/nccl/library.hpp"

#include <fmt/format.h>

#include <optional>

#include "base/error.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "collectives/transport/nccl_start.hpp"
#include "device/cuda/identity.hpp"
#include "device/cuda/runtime.hpp"

namespace stallmap::transport::nccl {

Library::Library()
    : file({{"libnccl.so.2"}, base::installed_gpu_folders()}, "put NCCL's lib folder on LD_LIBRARY_PATH") {
  decltype(&ncclGetVersion) get_version = nullptr;
  file.bind(get_version, "ncclGetVersion");
  file.bind(init_rank, "ncclCommInitRankConfig");
  file.bind(count, "ncclCommCount");
  file.bind(get_unique_id, "ncclGetUniqueId");
  file.bind(get_async_error, "ncclCommGetAsyncError");
  file.bind(finalize, "ncclCommFinalize");
  file.bind(destroy, "ncclCommDestroy");
  file.bind(abort, "ncclCommAbort");
  file.bind(all_reduce, "ncclAllReduce");
  file.bind(all_gather, "ncclAllGather");
  file.bind(reduce_scatter, "ncclReduceScatter");
  file.bind(broadcast, "ncclBroadcast");
  file.bind(reduce, "ncclReduce");
  file.bind(create_premultiplied_sum, "ncclRedOpCreatePreMulSum");
  file.bind(send, "ncclSend");
  file.bind(receive, "ncclRecv");
  file.bind(group_start, "ncclGroupStart");
  file.bind(group_end, "ncclGroupEnd");
  file.bind(get_error_string, "ncclGetErrorString");
  file.bind(get_last_error, "ncclGetLastError");
  check(get_version(&version), "ncclGetVersion");
}

void Library::check(ncclResult_t result, const char* call, ncclComm_t communicator) const {
  if (result == ncclSuccess || result == ncclInProgress) return;
  // The last error holds the real cause, even with NCCL_DEBUG unset.
  const char* last = get_last_error(communicator);
  const std::string_view cause = base::trim(last != nullptr ? last : "");
  throw base::MeasurementError(
      fmt::format("{} failed: {}{}{}", call, get_error_string(result), cause.empty() ? "" : ": ", cause));
}

record::Attributes Library::describe() const {
  return {{"nccl", fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100)},
          {"nccl_path", file.path()}};
}

Library load_everywhere(world::World& world) {
  std::optional<Library> library;
  agree_on_nccl(world, [&] {
    int ordinal = 0;
    library.emplace();
    device::cuda::check(cudaGetDevice(&ordinal), "cudaGetDevice");
    const device::Description gpu = device::identify(ordinal);
    return NcclSeat{library->version, record::text_of(library->describe(), "nccl"), gpu.pci_address, gpu.uuid};
  });
  return library.value();
}

}  // namespace stallmap::transport::nccl
