#pragma once

#include <mpi.h>

#include <array>
#include <string>

#include "base/error.hpp"

namespace stallmap::world {

// Outside World::blocking() the job uses MPI_COMM_WORLD alone, because making a communicator is a blocking
// collective call that cannot be abandoned. Tags keep its users apart. MPI guarantees tags up to 32767.
namespace tag {
inline constexpr int kReport = 1;
inline constexpr int kAlarm = 2;
inline constexpr int kVerdict = 3;
inline constexpr int kExitStatus = 4;
inline constexpr int kSwap = 5;
inline constexpr int kRelay = 6;
inline constexpr int kSignOfLife = 7;
inline constexpr int kRing = 10;
inline constexpr int kWire = 11;
inline constexpr int kFirstExchange = 100;
inline constexpr int kExchanges = 16000;  ///< each takes two tags, and they are reused in turn
}  // namespace tag

inline void check_mpi(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw base::MeasurementError(std::string(call) + " failed: " + text.data());
}

/// Whether the request is complete. Also drives MPI's progress.
inline bool completed(MPI_Request& request) {
  int flag = 0;
  check_mpi(MPI_Test(&request, &flag, MPI_STATUS_IGNORE), "MPI_Test");
  return flag != 0;
}

}  // namespace stallmap::world
