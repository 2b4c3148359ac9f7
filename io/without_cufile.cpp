#include "io/engine.hpp"

namespace stallmap::io {

std::unique_ptr<Engine> make_cufile_engine(const Task& /*task*/) {
  throw core::UsageError(
      "this stallmap was built without cufile.h; build it again with -DCUFILE_INCLUDE_DIR=<its folder>");
}

}  // namespace stallmap::io
