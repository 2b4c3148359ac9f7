#pragma once

#include <functional>

namespace stallmap::device::cuda {

/// For destructors. Freeing anything can wait for all of the GPU's work, and on a hung GPU that would keep the
/// rank from reporting and saving. So `free` runs on another thread, with the same current GPU and after all
/// earlier ones, and the caller waits only for a moment. `free` must own whatever it uses.
void release(std::function<void()> free);

}  // namespace stallmap::device::cuda
