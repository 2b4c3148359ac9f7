#include "device/cuda/fp8_gemm.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "device/cuda/blas_library.hpp"
#include "device/cuda/release.hpp"

namespace stallmap::device::cuda {
namespace {

/// What NVIDIA advises from Hopper on.
constexpr base::Bytes kWorkspace = 32 * base::kMiB;

void check_lt(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw base::MeasurementError(fmt::format("{} failed with status {}", call, static_cast<int>(status)));
}

}  // namespace

template <class Handle, class... Arguments>
Fp8Gemm::Owned<Handle> Fp8Gemm::make(const char* create, const char* destroy, Arguments... arguments) const {
  cublasStatus_t (*make_one)(Handle*, Arguments...) = nullptr;
  cublasStatus_t (*end)(Handle) = nullptr;
  library_.bind(make_one, create);
  library_.bind(end, destroy);
  Handle handle = nullptr;
  check_lt(make_one(&handle, arguments...), create);
  return {handle, [end](Handle own) { release([end, own] { end(own); }); }};
}

Fp8Gemm::Fp8Gemm(std::size_t size)
    : library_(load_blas_library("libcublasLt")),
      workspace_(kWorkspace),
      handle_(make<cublasLtHandle_t>("cublasLtCreate", "cublasLtDestroy")),
      operation_(make<cublasLtMatmulDesc_t>("cublasLtMatmulDescCreate", "cublasLtMatmulDescDestroy",
                                            CUBLAS_COMPUTE_32F, CUDA_R_32F)) {
  const auto layout = [&](cudaDataType type) {
    return make<cublasLtMatrixLayout_t>("cublasLtMatrixLayoutCreate", "cublasLtMatrixLayoutDestroy", type,
                                        std::uint64_t{size}, std::uint64_t{size},
                                        static_cast<std::int64_t>(size));
  };
  input_ = layout(CUDA_R_8F_E4M3);
  output_ = layout(CUDA_R_16BF);
  decltype(&cublasLtMatmulDescSetAttribute) set = nullptr;
  library_.bind(set, "cublasLtMatmulDescSetAttribute");
  const std::int32_t transposed = CUBLAS_OP_T;
  check_lt(set(operation_.get(), CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed),
           "cublasLtMatmulDescSetAttribute");
  library_.bind(matmul_, "cublasLtMatmul");
  choose_kernel();
}

void Fp8Gemm::choose_kernel() {
  decltype(&cublasLtMatmulPreferenceSetAttribute) prefer = nullptr;
  decltype(&cublasLtMatmulAlgoGetHeuristic) choose = nullptr;
  library_.bind(prefer, "cublasLtMatmulPreferenceSetAttribute");
  library_.bind(choose, "cublasLtMatmulAlgoGetHeuristic");
  const auto wishes =
      make<cublasLtMatmulPreference_t>("cublasLtMatmulPreferenceCreate", "cublasLtMatmulPreferenceDestroy");
  const std::uint64_t room = workspace_.size();
  check_lt(prefer(wishes.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &room, sizeof room),
           "cublasLtMatmulPreferenceSetAttribute");
  int found = 0;
  const cublasStatus_t status = choose(handle_.get(), operation_.get(), input_.get(), input_.get(),
                                       output_.get(), output_.get(), wishes.get(), 1, &kernel_, &found);
  if (status != CUBLAS_STATUS_SUCCESS || found == 0)
    throw base::UsageError("cuBLASLt has no fp8 kernel for this GPU");
}

void Fp8Gemm::multiply(const Stream& stream, const void* a, const void* b, void* c) {
  const float one = 1;
  const float zero = 0;
  check_lt(
      matmul_(handle_.get(), operation_.get(), &one, a, input_.get(), b, input_.get(), &zero, c, output_.get(),
              c, output_.get(), &kernel_.algo, workspace_.data(), workspace_.size(), stream.get()),
      "cublasLtMatmul");
}

}  // namespace stallmap::device::cuda
