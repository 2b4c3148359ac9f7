#include "device/cuda/blas.hpp"

#include <fmt/core.h>

#include "core/error.hpp"

namespace stallmap::device::cuda {

Blas::Blas()
    : library_(fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR),
               "put the CUDA toolkit's lib folder on LD_LIBRARY_PATH") {
  library_.bind(create_, "cublasCreate_v2");
  library_.bind(destroy_, "cublasDestroy_v2");
  library_.bind(set_stream_, "cublasSetStream_v2");
  library_.bind(get_version_, "cublasGetVersion_v2");
  library_.bind(status_string_, "cublasGetStatusString");
  library_.bind(gemm_, "cublasGemmEx");
  check(create_(&handle_), "cublasCreate");
}

Blas::~Blas() {
  destroy_(handle_);
}

void Blas::multiply(const Stream& stream, const void* a, const void* b, void* c, std::size_t size) {
  if (stream.get() != stream_) {
    check(set_stream_(handle_, stream.get()), "cublasSetStream");
    stream_ = stream.get();
  }
  const int n = static_cast<int>(size);
  const float one = 1;  // the scalars have the type of the sum, not of the matrices
  const float zero = 0;
  check(gemm_(handle_, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &one, a, CUDA_R_16BF, n, b, CUDA_R_16BF, n, &zero, c,
              CUDA_R_16BF, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
}

core::Attributes Blas::describe() const {
  int version = 0;
  check(get_version_(handle_, &version), "cublasGetVersion");
  return {{"cublas", fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100)},
          {"cublas_path", library_.path()}};
}

void Blas::check(cublasStatus_t status, const char* call) const {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw core::MeasurementError(fmt::format("{} failed: {}", call, status_string_(status)));
  }
}

}  // namespace stallmap::device::cuda
