#pragma once

// A twin is a product kernel compiled for the host, with its cost. For each kernel header, put one file in
// twins/ that includes this header first, and has for each kernel (or each instance of a template):
//
//   const Twin kBlend = twin<kernels::blend>([](Grid, float4* state, const float4* update, std::size_t count) {
//     return Cost{{writes(state, count), reads(state, count), reads(update, count)}};
//   });
//
// The threads run one after another. cost.hpp says what else a cost can hold.
#include <cuda_runtime_api.h>
#include <vector_functions.h>

#include <atomic>
#include <string>
#include <thread>
#include <tuple>
#include <typeinfo>

#include "simulated/cudart/cost.hpp"

// The real headers define these as nothing for a host compiler, which would give wrong answers quietly.
#undef __shared__
#undef __constant__
#pragma GCC poison __shared__ __constant__
#undef __launch_bounds__
#define __launch_bounds__(...)

[[gnu::tls_model("initial-exec")]] inline thread_local uint3 threadIdx, blockIdx, blockDim, gridDim;

template <class Integer>
Integer atomicAdd(Integer* address, std::type_identity_t<Integer> value) {
  return std::atomic_ref(*address).fetch_add(value);
}

inline void __threadfence_system() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

inline void __nanosleep(unsigned nanoseconds) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(nanoseconds));
}

namespace stallmap::simulated {

struct Grid {
  unsigned blocks;
  unsigned block_size;
  [[nodiscard]] std::size_t threads() const { return std::size_t{blocks} * block_size; }
};

struct BoundKernel {
  Cost cost;
  std::function<void()> run;
};

/// Copies the arguments, as a launch does.
using Binder = std::function<BoundKernel(Grid, void** arguments)>;

struct Twin {
  /// `tag` is the mangled name of the kernel's KernelTag.
  Twin(const char* tag, Binder binder);
};

template <auto Kernel>
struct KernelTag {};

template <class... Parameters, std::size_t... Index>
auto copy_arguments(void (*)(Parameters...), void** arguments, std::index_sequence<Index...>) {
  return std::tuple<Parameters...>(*static_cast<Parameters*>(arguments[Index])...);
}

template <class... Parameters>
auto copy_arguments(void (*kernel)(Parameters...), void** arguments) {
  return copy_arguments(kernel, arguments, std::index_sequence_for<Parameters...>());
}

template <auto Kernel, class CostOf>
Twin twin(CostOf cost_of) {
  return {typeid(KernelTag<Kernel>).name(), [cost_of](Grid grid, void** arguments) {
            const auto values = copy_arguments(Kernel, arguments);
            const auto run = [=] {
              gridDim = {grid.blocks, 1, 1};
              blockDim = {grid.block_size, 1, 1};
              for (blockIdx.x = 0; blockIdx.x < grid.blocks; ++blockIdx.x) {
                for (threadIdx.x = 0; threadIdx.x < grid.block_size; ++threadIdx.x) {
                  std::apply([](auto... value) { Kernel(value...); }, values);
                }
              }
            };
            return BoundKernel{std::apply(cost_of, std::tuple_cat(std::tuple(grid), values)), run};
          }};
}

}  // namespace stallmap::simulated
