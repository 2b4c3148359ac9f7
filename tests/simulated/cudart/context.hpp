#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "simulated/model/gpu.hpp"

// What every call of the runtime shares: start-up, the current GPU, and errors.
namespace stallmap::simulated {

/// State that is never freed: registration runs before main(), and streams run on after it.
template <class State>
State& forever() {
  static auto* const state = new State();
  return *state;
}

/// Thrown inside api(), which returns the code.
struct Failure {
  cudaError_t code;
  /// Set for a caller's mistake. It is printed, because destructors drop the code.
  std::string misuse{};
};

void require(bool condition, cudaError_t code, const char* misuse);
/// Prints "simulated GPU: misuse: ...", which tests look for.
void report_misuse(const std::string& text);

int current_gpu();
/// Throws for an ordinal that is not visible.
int gpu_of(int ordinal);
/// -1 for a GPU that is not visible.
int ordinal_of(int gpu);

bool peer_enabled(int from, int to);

/// Makes every later call on the GPU fail, as a fault in a kernel does.
void poison(int gpu, cudaError_t code);
cudaError_t sticky_error(int gpu);
void throw_if_poisoned(int gpu);

/// Throws unless CUDA can start and the current GPU is sound.
void enter();
cudaError_t note_failure(const Failure& failure);

/// The body of an exported function.
template <class Body>
cudaError_t api(Body body) {
  try {
    enter();
    body();
    return cudaSuccess;
  } catch (const Failure& failure) {
    return note_failure(failure);
  }
}

}  // namespace stallmap::simulated
