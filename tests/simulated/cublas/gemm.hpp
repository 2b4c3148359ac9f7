#pragma once

#include "simulated/model/gpu.hpp"

namespace stallmap::simulated {

/// Column-major.
struct Operand {
  const void* data;
  std::size_t stride;
  bool transposed;
};

/// c = alpha a b + beta c, where a is m x k and b is k x n once transposed.
struct Gemm {
  Precision precision;
  bool bf16_result;
  std::size_t m, n, k;
  double alpha, beta;
  Operand a, b;
  void* c;
  std::size_t c_stride;
};

/// Rounds the inputs and the sums as the precision does.
void multiply(const Gemm& gemm);

}  // namespace stallmap::simulated
