#pragma once

#include <nccl.h>

#include <string>

namespace stallmap::simulated::nccl {

struct Error {
  ncclResult_t code;
  std::string text;
};

/// Ends a kernel or a set-up once its communicator is aborted.
struct Aborted {};

/// Throws, and reports the misuse.
void demand(bool condition, ncclResult_t code, const std::string& misuse);

/// Keeps the text for ncclGetLastError.
ncclResult_t note_error(const Error& error);
/// Call it in a handler. Turns what is in flight into a result.
ncclResult_t note_current_exception();

/// The body of an exported function.
template <class Body>
ncclResult_t call(Body body) {
  try {
    return body();
  } catch (...) {
    return note_current_exception();
  }
}

}  // namespace stallmap::simulated::nccl
