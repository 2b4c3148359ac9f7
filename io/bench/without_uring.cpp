#include "io/bench/engine.hpp"

namespace stallmap::bench {

std::unique_ptr<Engine> make_uring_engine(const Task& /*task*/) {
  throw base::UsageError(
      "this stallmap was built without liburing; build it again with that, or use -a POSIX with --threads");
}

}  // namespace stallmap::bench
