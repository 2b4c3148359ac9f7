#include "simulated/cublas/gemm.hpp"

#include <algorithm>

#include "simulated/cudart/context.hpp"
#include "simulated/model/numbers.hpp"
#include "stages/for_each_cpu.hpp"

namespace stallmap::simulated {
namespace {

/// A dense copy that is not transposed, with zero columns or rows up to the padded size.
template <class Sum, class Element>
std::vector<Sum> unpack(const Operand& operand, std::size_t rows, std::size_t columns, std::size_t padded_rows,
                        std::size_t padded_columns) {
  std::vector<Sum> dense(padded_rows * padded_columns);
  const auto* elements = static_cast<const Element*>(operand.data);
  const std::size_t row_step = operand.transposed ? operand.stride : 1;
  const std::size_t column_step = operand.transposed ? 1 : operand.stride;
  for (std::size_t column = 0; column < columns; ++column) {
    for (std::size_t row = 0; row < rows; ++row) {
      dense[column * padded_rows + row] = static_cast<Sum>(elements[column * column_step + row * row_step]);
    }
  }
  return dense;
}

constexpr std::size_t kUnroll = 8;

template <class Sum>
[[gnu::always_inline]] inline void add_columns(Sum* __restrict sums, const Sum* __restrict a,
                                               const Sum* __restrict weights, std::size_t m, std::size_t k) {
  for (std::size_t inner = 0; inner < k; inner += kUnroll) {
    for (std::size_t row = 0; row < m; ++row) {
      Sum sum = sums[row];
      for (std::size_t step = inner; step < inner + kUnroll; ++step) sum += a[step * m + row] * weights[step];
      sums[row] = sum;
    }
  }
}

STALLMAP_FOR_EACH_CPU("avx2")
void column_of(float* sums, const float* a, const float* weights, std::size_t m, std::size_t k) {
  add_columns(sums, a, weights, m, k);
}

STALLMAP_FOR_EACH_CPU("avx2")
void column_of(double* sums, const double* a, const double* weights, std::size_t m, std::size_t k) {
  add_columns(sums, a, weights, m, k);
}

template <class Sum, class Input, class Output>
void multiply_as(const Gemm& gemm) {
  const std::size_t k = (gemm.k + kUnroll - 1) / kUnroll * kUnroll;
  std::vector<Sum> a = unpack<Sum, Input>(gemm.a, gemm.m, gemm.k, gemm.m, k);
  std::vector<Sum> b = unpack<Sum, Input>(gemm.b, gemm.k, gemm.n, k, gemm.n);
  if constexpr (std::is_same_v<Input, float>) {
    if (gemm.precision == Precision::tf32) {
      for (auto* matrix : {&a, &b})
        std::transform(matrix->begin(), matrix->end(), matrix->begin(), round_to_tf32);
    }
  }
  std::vector<Sum> sums(gemm.m);
  for (std::size_t column = 0; column < gemm.n; ++column) {
    std::fill(sums.begin(), sums.end(), Sum{0});
    column_of(sums.data(), a.data(), b.data() + column * k, gemm.m, k);
    Output* c = static_cast<Output*>(gemm.c) + column * gemm.c_stride;
    for (std::size_t row = 0; row < gemm.m; ++row) {
      // With a beta of 0, c may hold anything, even NaN.
      const Sum kept = gemm.beta == 0 ? 0 : static_cast<Sum>(gemm.beta) * static_cast<Sum>(c[row]);
      c[row] = static_cast<Output>(static_cast<Sum>(gemm.alpha) * sums[row] + kept);
    }
  }
}

}  // namespace

void multiply(const Gemm& gemm) {
  if (gemm.precision == Precision::fp64) {
    multiply_as<double, double, double>(gemm);
  } else if (gemm.precision == Precision::fp8) {
    multiply_as<float, Fp8, Bf16>(gemm);
  } else if (gemm.precision != Precision::bf16) {
    multiply_as<float, float, float>(gemm);
  } else if (gemm.bf16_result) {
    multiply_as<float, Bf16, Bf16>(gemm);
  } else {
    multiply_as<float, Bf16, float>(gemm);
  }
}

void enqueue_gemm(cudaStream_t stream, const Gemm& gemm, const Cost& cost) {
  const auto as_gemm = [gemm, gpu = current_gpu()](Demand& demand, Time start) {
    const double flops = 2 * static_cast<double>(gemm.m * gemm.n) * static_cast<double>(gemm.k);
    demand.engine = Demand::Engine::gemm;
    std::erase_if(demand.loads, [](const Load& load) { return load.from == load.to; });  // hidden by the flops
    demand.loads.push_back({gpu, gpu, flops / gemm_rate(gpu, gemm.precision, start)});
  };
  enqueue_kernel(
      stream, "flip_gemm", cost, [gemm] { multiply(gemm); }, as_gemm);
}

}  // namespace stallmap::simulated
