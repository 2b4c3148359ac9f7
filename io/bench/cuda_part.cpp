#include "device/cuda_part.hpp"

#include "io/bench/engine.hpp"

namespace stallmap::bench {

std::unique_ptr<Engine> make_cufile_engine(const Task& task) {
  return device::in_cuda_part<decltype(make_cufile_engine)>(
      "make_cufile_engine",
      "this stallmap was built without cufile.h; build it again with -DCUFILE_INCLUDE_DIR=<its folder>")(task);
}

}  // namespace stallmap::bench
