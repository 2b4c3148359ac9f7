#pragma once

#include <mpi.h>

#include <array>

#include "base/error.hpp"
#include "world/mpi.hpp"

// An MPI part calls nothing in the program, so any program that has the world module can load it.
namespace stallmap::world::part {

/// `path` is that of the file on which the call was made, if any.
inline void check(int code, const char* call, const char* path = nullptr) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw base::MeasurementError(call + (path != nullptr ? std::string(" on ") + path : "") +
                               " failed: " + text.data());
}

std::unique_ptr<MpiGroup> adopt_group(MPI_Comm communicator);
std::unique_ptr<MpiFile> open_file(const std::string& path, bool writes);

}  // namespace stallmap::world::part
