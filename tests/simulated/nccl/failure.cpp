#include "simulated/nccl/failure.hpp"

#include <mutex>

#include "simulated/cudart/context.hpp"
#include "simulated/nccl/log.hpp"

namespace stallmap::simulated::nccl {
namespace {

struct LastError {
  std::mutex mutex;
  std::string text;
};

}  // namespace

void demand(bool condition, ncclResult_t code, const std::string& misuse) {
  if (condition) return;
  report_misuse(misuse);
  throw Error{code, misuse};
}

ncclResult_t note_error(const Error& error) {
  log_warning(error.text);
  const std::lock_guard lock(forever<LastError>().mutex);
  forever<LastError>().text = error.text;
  return error.code;
}

ncclResult_t note_current_exception() {
  try {
    throw;
  } catch (const Error& error) {
    return note_error(error);
  } catch (const Failure& failure) {
    if (!failure.misuse.empty()) report_misuse(failure.misuse);
    return note_error(
        {ncclUnhandledCudaError, std::string("Cuda failure: ") + cudaGetErrorString(failure.code)});
  } catch (const Aborted&) {
    return ncclInternalError;
  }
}

}  // namespace stallmap::simulated::nccl

const char* ncclGetLastError(ncclComm_t /*comm*/) {
  using namespace stallmap::simulated;
  thread_local std::string text;
  const std::lock_guard lock(forever<nccl::LastError>().mutex);
  text = forever<nccl::LastError>().text;
  return text.c_str();
}

const char* ncclGetErrorString(ncclResult_t result) {
  constexpr std::array kTexts = {"no error",
                                 "unhandled cuda error",
                                 "unhandled system error",
                                 "internal error",
                                 "invalid argument",
                                 "invalid usage",
                                 "remote process exited or there was a network error",
                                 "operation in progress"};
  return static_cast<std::size_t>(result) < kTexts.size() ? kTexts.at(result) : "unknown result code";
}
