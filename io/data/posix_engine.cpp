#include <unistd.h>

#include <cerrno>
#include <utility>

#include "io/data/engine.hpp"

namespace stallmap::data {
namespace {

class PosixEngine final : public Engine {
 public:
  std::optional<TransferError> run(const File& file, Transfers& transfers) override {
    auto now = Transfers::Clock::now();
    while (const std::optional<Transfer> transfer = transfers.next(0, now)) {
      for (base::Bytes done = 0; done < transfer->needed;) {
        const auto at = static_cast<off_t>(transfer->offset + done);
        const ssize_t moved = file.writes
                                  ? ::pwrite(file.descriptor, transfer->data + done, transfer->size - done, at)
                                  : ::pread(file.descriptor, transfer->data + done, transfer->size - done, at);
        if (moved == 0 || (moved < 0 && errno != EINTR))
          return TransferError{.code = moved == 0 ? 0 : errno, .offset = transfer->offset + done};
        if (moved > 0) done += static_cast<base::Bytes>(moved);
      }
      const auto began = std::exchange(now, Transfers::Clock::now());
      transfers.done(0, *transfer, began, now);
    }
    return std::nullopt;
  }
};

std::unique_ptr<Engine> make_posix_engine(unsigned /*depth*/, const std::string& /*advice*/) {
  return std::make_unique<PosixEngine>();
}

}  // namespace

const EngineKind& posix_engine() {
  static constexpr EngineKind kKind{
      .name = "posix", .read_depth = 1, .asynchronous = false, .make = make_posix_engine};
  return kKind;
}

}  // namespace stallmap::data
