#pragma once

#include "device/device.hpp"

namespace stallmap::device {

/// Makes no context on the GPU. Throws a UsageError if it is too old for stallmap's kernels.
Description identify(int ordinal);

}  // namespace stallmap::device
