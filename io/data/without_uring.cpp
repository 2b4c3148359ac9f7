#include "base/error.hpp"
#include "io/data/engine.hpp"

namespace stallmap::data {
namespace {

std::unique_ptr<Engine> refuse_uring(unsigned /*depth*/, const std::string& advice) {
  throw base::UsageError("this stallmap was built without liburing; build it again with that. " + advice);
}

}  // namespace

const EngineKind& uring_engine() {
  static constexpr EngineKind kKind{
      .name = "uring", .read_depth = 1, .asynchronous = true, .make = refuse_uring};
  return kKind;
}

}  // namespace stallmap::data
