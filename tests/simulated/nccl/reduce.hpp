#pragma once

#include <nccl.h>

#include <array>
#include <cstddef>

namespace stallmap::simulated::nccl {

/// Throws for a type that is not known.
std::size_t width_of(ncclDataType_t type);

/// Combines `more` into `result`. An average is summed here, and ends with divide().
void combine(void* result, const void* more, std::size_t count, ncclDataType_t type, ncclRedOp_t reduction);
void divide(void* result, std::size_t count, ncclDataType_t type, int ranks);

/// 1 / ranks, as an element of that type.
std::array<std::byte, 8> reciprocal(ncclDataType_t type, int ranks);

}  // namespace stallmap::simulated::nccl
