#include <cuda_runtime_api.h>

namespace {

struct ErrorText {
  cudaError_t code;
  const char* name;
  const char* text;
};

#define NAMED(code) code, #code
constexpr ErrorText kErrors[] = {
    {NAMED(cudaSuccess), "no error"},
    {NAMED(cudaErrorInvalidValue), "invalid argument"},
    {NAMED(cudaErrorMemoryAllocation), "out of memory"},
    {NAMED(cudaErrorInvalidConfiguration), "invalid launch configuration"},
    {NAMED(cudaErrorStubLibrary), "the driver is a stub"},
    {NAMED(cudaErrorInsufficientDriver), "the driver is too old for the runtime"},
    {NAMED(cudaErrorDevicesUnavailable), "the devices are busy"},
    {NAMED(cudaErrorInvalidDeviceFunction), "invalid device function"},
    {NAMED(cudaErrorNoDevice), "no device"},
    {NAMED(cudaErrorInvalidDevice), "invalid device ordinal"},
    {NAMED(cudaErrorDeviceUninitialized), "invalid device context"},
    {NAMED(cudaErrorMapBufferObjectFailed), "mapping failed"},
    {NAMED(cudaErrorNoKernelImageForDevice), "no kernel image for the device"},
    {NAMED(cudaErrorECCUncorrectable), "uncorrectable ECC error"},
    {NAMED(cudaErrorPeerAccessUnsupported), "peer access is not supported"},
    {NAMED(cudaErrorNvlinkUncorrectable), "uncorrectable NVLink error"},
    {NAMED(cudaErrorUnsupportedPtxVersion), "unsupported PTX version"},
    {NAMED(cudaErrorInvalidResourceHandle), "invalid resource handle"},
    {NAMED(cudaErrorNotReady), "not ready"},
    {NAMED(cudaErrorIllegalAddress), "illegal memory access"},
    {NAMED(cudaErrorPeerAccessAlreadyEnabled), "peer access is already enabled"},
    {NAMED(cudaErrorPeerAccessNotEnabled), "peer access is not enabled"},
    {NAMED(cudaErrorHostMemoryAlreadyRegistered), "the host memory is already registered"},
    {NAMED(cudaErrorHostMemoryNotRegistered), "the host memory is not registered"},
    {NAMED(cudaErrorMisalignedAddress), "misaligned address"},
    {NAMED(cudaErrorNotSupported), "not supported"},
    {NAMED(cudaErrorSystemNotReady), "system not yet initialized"},
    {NAMED(cudaErrorSystemDriverMismatch), "the driver's parts do not match"},
    {NAMED(cudaErrorCompatNotSupportedOnDevice), "no forward compatibility on this device"},
};

ErrorText text_of(cudaError_t code) {
  for (const ErrorText& error : kErrors) {
    if (error.code == code) return error;
  }
  return {code, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

const char* cudaGetErrorName(cudaError_t error) {
  return text_of(error).name;
}

const char* cudaGetErrorString(cudaError_t error) {
  return text_of(error).text;
}
