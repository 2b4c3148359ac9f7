#include "device/cuda/blas.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "device/cuda/blas_library.hpp"
#include "device/cuda/release.hpp"

namespace stallmap::device::cuda {

Blas::Blas() : library_(load_blas_library("libcublas")) {
  library_.bind(create_, "cublasCreate_v2");
  library_.bind(destroy_, "cublasDestroy_v2");
  library_.bind(set_stream_, "cublasSetStream_v2");
  library_.bind(get_version_, "cublasGetVersion_v2");
  library_.bind(status_string_, "cublasGetStatusString");
  library_.bind(gemm_, "cublasGemmEx");
  check(create_(&handle_), "cublasCreate");
}

Blas::~Blas() {
  release([destroy = destroy_, handle = handle_] { destroy(handle); });
}

void Blas::multiply(const Stream& stream, const void* a, const void* b, void* c, std::size_t size,
                    base::Precision precision) {
  if (stream.get() != stream_) {
    check(set_stream_(handle_, stream.get()), "cublasSetStream");
    stream_ = stream.get();
  }
  const int n = static_cast<int>(size);
  const bool wide = precision == base::Precision::fp64;
  const cudaDataType type = wide ? CUDA_R_64F : precision == base::Precision::bf16 ? CUDA_R_16BF : CUDA_R_32F;
  const cublasComputeType_t compute = wide                                 ? CUBLAS_COMPUTE_64F
                                      : precision == base::Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                           : CUBLAS_COMPUTE_32F;
  // The scalars have the type of the sum, not of the matrices.
  const auto scalar = [wide](bool one) -> const void* {
    static constexpr std::array<double, 2> kDoubles{0, 1};
    static constexpr std::array<float, 2> kFloats{0, 1};
    return wide ? static_cast<const void*>(&kDoubles.at(one ? 1 : 0)) : &kFloats.at(one ? 1 : 0);
  };
  check(gemm_(handle_, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, scalar(true), a, type, n, b, type, n, scalar(false),
              c, type, n, compute, CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
}

record::Attributes Blas::describe() const {
  int version = 0;
  check(get_version_(handle_, &version), "cublasGetVersion");
  return {{"cublas", fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100)},
          {"cublas_path", library_.path()}};
}

void Blas::check(cublasStatus_t status, const char* call) const {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw base::MeasurementError(fmt::format("{} failed: {}", call, status_string_(status)));
  }
}

}  // namespace stallmap::device::cuda
