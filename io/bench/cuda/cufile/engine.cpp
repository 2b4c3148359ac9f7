#include <cufile.h>
#include <fmt/format.h>

#include <deque>

#include "base/installation.hpp"
#include "base/part.hpp"
#include "base/shared_library.hpp"
#include "device/cuda/runtime.hpp"
#include "io/bench/open_file.hpp"

namespace stallmap::bench {
namespace {

namespace cuda = device::cuda;

void check(CUfileError_t result, const char* call, const std::string& path) {
  if (result.err != CU_FILE_SUCCESS)
    throw base::MeasurementError(
        fmt::format("{} failed for {}: {}", call, path, cufileop_status_error(result.err)));
}

/// A transfer succeeds whether or not it is direct. Only the library's statistics tell, and it has had those
/// since 1.15.
class PathWatch {
 public:
#ifdef CUFILE_GPU_UUID_LEN
  explicit PathWatch(const base::SharedLibrary& library)
      : read_(library.find<decltype(cuFileGetStatsL3)>("cuFileGetStatsL3")) {
    auto* set_level = library.find<decltype(cuFileSetStatsLevel)>("cuFileSetStatsLevel");
    auto* start = library.find<decltype(cuFileStatsStart)>("cuFileStatsStart");
    auto* reset = library.find<decltype(cuFileStatsReset)>("cuFileStatsReset");
    if (set_level == nullptr || start == nullptr || reset == nullptr || set_level(3).err != CU_FILE_SUCCESS ||
        start().err != CU_FILE_SUCCESS || reset().err != CU_FILE_SUCCESS)
      read_ = nullptr;
  }

  /// The layout differs between versions, so the counts are believed only if they add up to our own.
  [[nodiscard]] std::string path(bool writes, std::uint64_t transfers) const {
    std::vector<CUfileStatsLevel3_t> room(4);
    if (read_ == nullptr || read_(room.data()).err != CU_FILE_SUCCESS) return "unknown";
    std::uint64_t direct = 0;
    std::uint64_t staged = 0;
    for (const CUfilePerGpuStats_t& gpu : room.front().per_gpu_stats) {
      direct += writes ? gpu.n_nvfs_writes + gpu.n_p2p_writes : gpu.n_nvfs_reads + gpu.n_p2p_reads;
      staged += writes ? gpu.n_posix_writes : gpu.n_posix_reads;
    }
    // It splits large transfers.
    if (direct + staged < transfers || direct + staged > 4096 * transfers || transfers == 0) return "unknown";
    return staged > 0 ? "compatibility" : "direct";
  }

 private:
  decltype(&cuFileGetStatsL3) read_;
#else
  explicit PathWatch(const base::SharedLibrary& /*library*/) {}
  [[nodiscard]] std::string path(bool /*writes*/, std::uint64_t /*transfers*/) const {
    return "unknown";
  }
#endif
};

class CuFileEngine final : public Engine {
 public:
  explicit CuFileEngine(Task task)
      : task_(std::move(task)),
        library_({{"libcufile.so.0"}, base::installed_gpu_folders()},
                 "put GPUDirect Storage's library on LD_LIBRARY_PATH"),
        host_(task_, static_cast<std::size_t>(task_.request.threads)) {
    library_.bind(read_, "cuFileRead");
    library_.bind(write_, "cuFileWrite");
    cuda::check(cudaGetDevice(&gpu_), "cudaGetDevice");
    // Once for the process, since a second call is an error.
    static const CUfileError_t opened = function<decltype(cuFileDriverOpen)>("cuFileDriverOpen")();
    if (opened.err != CU_FILE_DRIVER_ALREADY_OPEN) check(opened, "cuFileDriverOpen", task_.path);
    for (std::size_t lane = 0; std::cmp_less(lane, task_.request.threads); ++lane) {
      cuda::DeviceMemory& memory = buffers_.emplace_back(task_.request.transfer);
      memory.write(0, {host_.at(lane), memory.size()});
      check(function<decltype(cuFileBufRegister)>("cuFileBufRegister")(memory.data(), memory.size(), 0),
            "cuFileBufRegister", task_.path);
    }
    watch_.emplace(library_);
  }
  ~CuFileEngine() override {
    if (handle_ != nullptr) library_.find<decltype(cuFileHandleDeregister)>("cuFileHandleDeregister")(handle_);
    for (const cuda::DeviceMemory& memory : buffers_)
      library_.find<decltype(cuFileBufDeregister)>("cuFileBufDeregister")(memory.data());
  }

  void open() override {
    cuda::check(cudaSetDevice(gpu_), "cudaSetDevice");
    file_.open(task_);
    CUfileDescr_t description{};
    description.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD;
    description.handle.fd = file_.get();
    check(function<decltype(cuFileHandleRegister)>("cuFileHandleRegister")(&handle_, &description),
          "cuFileHandleRegister", task_.path);
  }

  void run(int lane, Cursor& cursor, Tally& tally) override {
    cuda::check(cudaSetDevice(gpu_), "cudaSetDevice");
    const auto place = static_cast<std::size_t>(lane);
    cuda::DeviceMemory& memory = buffers_[place];
    const auto move = [&](base::Bytes offset, base::Bytes done) {
      const auto at = static_cast<off_t>(offset);
      const ssize_t moved =
          task_.writes ? write_(handle_, memory.data(), memory.size() - done, at, static_cast<off_t>(done))
                       : read_(handle_, memory.data(), memory.size() - done, at, static_cast<off_t>(done));
      if (moved < -1)
        check({static_cast<CUfileOpError>(-moved), CUDA_SUCCESS}, task_.writes ? "cuFileWrite" : "cuFileRead",
              task_.path);
      return moved;
    };
    run_one_by_one(task_, cursor, tally, move, [&](base::Bytes offset) {
      ++transfers_;
      if (task_.checks) memory.read(0, {host_.at(place), memory.size()});
      host_.check(place, offset);
    });
  }

  void close() override {
    function<decltype(cuFileHandleDeregister)>("cuFileHandleDeregister")(std::exchange(handle_, nullptr));
    file_.close(task_);
  }
  [[nodiscard]] std::string path_taken() const override {
    return watch_.value().path(task_.writes, transfers_);
  }

 private:
  template <class Function>
  Function* function(const char* name) const {
    Function* found = nullptr;
    library_.bind(found, name);
    return found;
  }

  Task task_;
  base::SharedLibrary library_;
  TransferBuffers host_;
  decltype(&cuFileRead) read_ = nullptr;
  decltype(&cuFileWrite) write_ = nullptr;
  int gpu_ = 0;
  std::deque<cuda::DeviceMemory> buffers_;
  std::optional<PathWatch> watch_;
  OpenFile file_;
  CUfileHandle_t handle_ = nullptr;
  std::atomic<std::uint64_t> transfers_ = 0;
};

}  // namespace

namespace part {

std::unique_ptr<Engine> make_cufile_engine(const Task& task) {
  return std::make_unique<CuFileEngine>(task);
}

}  // namespace part

STALLMAP_OFFER(make_cufile_engine);

}  // namespace stallmap::bench
