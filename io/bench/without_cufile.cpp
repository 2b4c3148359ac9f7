#include "io/bench/engine.hpp"

namespace stallmap::bench {

std::unique_ptr<Engine> make_cufile_engine(const Task& /*task*/) {
  throw base::UsageError(
      "this stallmap was built without cufile.h; build it again with -DCUFILE_INCLUDE_DIR=<its folder>");
}

}  // namespace stallmap::bench
