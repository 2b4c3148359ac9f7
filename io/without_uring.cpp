#include "io/engine.hpp"

namespace stallmap::io {

std::unique_ptr<Engine> make_uring_engine(const Task& /*task*/) {
  throw core::UsageError(
      "this stallmap was built without liburing; build it again with that, or use -a POSIX with --threads");
}

}  // namespace stallmap::io
