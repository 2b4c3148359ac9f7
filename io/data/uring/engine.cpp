#include "io/data/engine.hpp"

#include <fmt/format.h>
#include <liburing.h>

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace stallmap::data {
namespace {

class UringEngine final : public Engine {
 public:
  UringEngine(unsigned depth, const std::string& advice) : slots_(depth) {
    const int error = -::io_uring_queue_init(depth, &ring_, 0);
    if (error == 0) {
      // This came in the same release as the plain read and write.
      if ((ring_.features & IORING_FEAT_RW_CUR_POS) != 0) return;
      ::io_uring_queue_exit(&ring_);
      throw base::UsageError("io_uring cannot read before Linux 5.6. " + advice);
    }
    const char* cause = error == EPERM || error == EACCES
                            ? "; kernel.io_uring_disabled, or the container's seccomp profile, forbids it"
                        : error == ENOSYS ? "; the kernel lacks it, or the container hides it"
                        : error == ENOMEM ? "; raise ulimit -l, or keep fewer transfers in flight"
                                          : "";
    throw base::UsageError(
        fmt::format("io_uring cannot start: {}{}. {}", base::errno_text(error), cause, advice));
  }
  ~UringEngine() override { ::io_uring_queue_exit(&ring_); }

  std::optional<TransferError> run(const File& file, Transfers& transfers) override {
    file_ = file;
    auto now = Transfers::Clock::now();
    unsigned in_flight = 0;
    // After a failure the rest must still end, since the kernel writes into the buffers until then.
    std::exception_ptr thrown;
    const auto begin = [&](Slot& slot) {
      const std::optional<Transfer> transfer =
          thrown || failure_ ? std::nullopt : transfers.next(place_of(slot), now);
      if (!transfer) return;
      slot = {.transfer = *transfer, .began = now};
      queue(slot);
      // Held back until the batch was whole, it would leave the device short of work.
      if (file.direct) ::io_uring_submit(&ring_);
      ++in_flight;
    };
    for (Slot& slot : slots_) begin(slot);
    while (in_flight > 0) {
      if (const int result = ::io_uring_submit_and_wait(&ring_, 1);
          result < 0 && result != -EINTR && result != -EAGAIN)
        return TransferError{.code = -result};
      now = Transfers::Clock::now();
      // Only those that had ended by `now`. One that begin() submits here can end at once.
      io_uring_cqe* done = nullptr;
      for (unsigned ready = ::io_uring_cq_ready(&ring_); ready > 0 && ::io_uring_peek_cqe(&ring_, &done) == 0;
           --ready) {
        Slot& slot = *static_cast<Slot*>(::io_uring_cqe_get_data(done));
        const int moved = done->res;
        ::io_uring_cqe_seen(&ring_, done);
        if (!advance(slot, moved)) continue;
        --in_flight;
        try {
          if (!thrown && !failure_) transfers.done(place_of(slot), slot.transfer, slot.began, now);
        } catch (const base::Error&) {
          thrown = std::current_exception();
        }
        begin(slot);
      }
    }
    const std::optional<TransferError> failure = std::exchange(failure_, std::nullopt);
    if (thrown) std::rethrow_exception(thrown);
    return failure;
  }

 private:
  struct Slot {
    Transfer transfer;
    Transfers::Clock::time_point began;
    base::Bytes done = 0;
  };

  [[nodiscard]] std::size_t place_of(const Slot& slot) const {
    return static_cast<std::size_t>(&slot - slots_.data());
  }

  void queue(Slot& slot) {
    io_uring_sqe* entry = ::io_uring_get_sqe(&ring_);
    std::byte* data = slot.transfer.data + slot.done;
    const auto size = static_cast<unsigned>(std::min(slot.transfer.size - slot.done, base::kGiB));
    if (file_.writes) {
      ::io_uring_prep_write(entry, file_.descriptor, data, size, slot.transfer.offset + slot.done);
    } else {
      ::io_uring_prep_read(entry, file_.descriptor, data, size, slot.transfer.offset + slot.done);
    }
    ::io_uring_sqe_set_data(entry, &slot);
  }

  /// Whether the transfer is whole or has failed. If neither, its rest is queued.
  bool advance(Slot& slot, int moved) {
    if (moved <= 0 && moved != -EINTR && moved != -EAGAIN) {
      // Transfers end in any order, and the earliest place is where a shortened file ends.
      if (const base::Bytes at = slot.transfer.offset + slot.done; !failure_ || at < failure_->offset)
        failure_ = TransferError{.code = -moved, .offset = at};
      return true;
    }
    slot.done += static_cast<base::Bytes>(std::max(moved, 0));
    if (slot.done < slot.transfer.needed) queue(slot);
    return slot.done >= slot.transfer.needed;
  }

  std::vector<Slot> slots_;
  io_uring ring_{};
  File file_;
  std::optional<TransferError> failure_;
};

std::unique_ptr<Engine> make_uring_engine(unsigned depth, const std::string& advice) {
  return std::make_unique<UringEngine>(depth, advice);
}

}  // namespace

const EngineKind& uring_engine() {
  static constexpr EngineKind kKind{
      .name = "uring", .read_depth = 8, .asynchronous = true, .make = make_uring_engine};
  return kKind;
}

}  // namespace stallmap::data
