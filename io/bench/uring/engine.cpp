#include <fmt/format.h>
#include <liburing.h>

#include <deque>

#include "io/bench/open_file.hpp"

namespace stallmap::bench {
namespace {

class Ring : base::Immovable {
 public:
  explicit Ring(unsigned depth) {
    const int error = -::io_uring_queue_init(depth, &ring_, 0);
    if (error == 0) return;
    const char* cause = error == EPERM || error == EACCES
                            ? "; kernel.io_uring_disabled, or the container's seccomp profile, forbids it"
                        : error == ENOSYS ? "; the kernel lacks it, or the container hides it"
                        : error == ENOMEM ? "; raise ulimit -l, or lower --queue-depth"
                                          : "";
    throw base::UsageError(fmt::format(
        "io_uring cannot start: {}{}. -a POSIX with --threads also keeps several transfers in flight",
        base::errno_text(error), cause));
  }
  ~Ring() { ::io_uring_queue_exit(&ring_); }
  io_uring* get() { return &ring_; }

 private:
  io_uring ring_{};
};

class UringEngine final : public Engine {
 public:
  explicit UringEngine(Task task)
      : task_(std::move(task)),
        depth_(task_.request.queue_depth),
        slots_(depth_ * static_cast<std::size_t>(task_.request.threads)),
        buffers_(task_, slots_.size()) {
    for (int lane = 0; lane < task_.request.threads; ++lane) rings_.emplace_back(depth_);
  }

  void open() override { file_.open(task_); }

  void run(int lane, Cursor& cursor, Tally& tally) override {
    io_uring* ring = rings_[static_cast<std::size_t>(lane)].get();
    auto now = Cursor::Clock::now();
    unsigned in_flight = 0;
    // After a failure the rest must still end, since the kernel writes into the buffers until then.
    std::exception_ptr failure;
    const auto begin = [&](Slot& slot) {
      const std::optional<base::Bytes> offset = failure ? std::nullopt : cursor.next(now);
      if (!offset) return;
      slot = {*offset, 0, now};
      queue(ring, slot);
      // Held back until the batch was whole, it would leave the device short of work.
      if (task_.request.direct) ::io_uring_submit(ring);
      ++in_flight;
    };
    for (unsigned place = 0; place < depth_; ++place)
      begin(slots_[static_cast<std::size_t>(lane) * depth_ + place]);
    while (in_flight > 0) {
      if (const int result = ::io_uring_submit_and_wait(ring, 1);
          result < 0 && result != -EINTR && result != -EAGAIN)
        task_.fail(-result, 0);
      now = Cursor::Clock::now();
      // Only those that had ended by `now`. One that begin() submits here can end at once.
      io_uring_cqe* done = nullptr;
      for (unsigned ready = ::io_uring_cq_ready(ring); ready > 0 && ::io_uring_peek_cqe(ring, &done) == 0;
           --ready) {
        Slot& slot = *static_cast<Slot*>(::io_uring_cqe_get_data(done));
        const int moved = done->res;
        ::io_uring_cqe_seen(ring, done);
        try {
          if (!advance(ring, slot, moved)) continue;
        } catch (const base::Error&) {
          if (!failure) failure = std::current_exception();
        }
        --in_flight;
        tally.add(now - slot.began, now - cursor.start());
        begin(slot);
      }
    }
    if (failure) std::rethrow_exception(failure);
  }

  void close() override { file_.close(task_); }
  [[nodiscard]] std::string path_taken() const override { return task_.request.direct ? "direct" : "buffered"; }

 private:
  struct Slot {
    base::Bytes offset = 0;
    base::Bytes done = 0;
    Cursor::Clock::time_point began;
  };

  [[nodiscard]] std::size_t place_of(const Slot& slot) const {
    return static_cast<std::size_t>(&slot - slots_.data());
  }

  void queue(io_uring* ring, Slot& slot) {
    io_uring_sqe* entry = ::io_uring_get_sqe(ring);
    std::byte* data = buffers_.at(place_of(slot)) + slot.done;
    const auto size = static_cast<unsigned>(std::min(task_.request.transfer - slot.done, base::kGiB));
    if (task_.writes) {
      ::io_uring_prep_write(entry, file_.get(), data, size, slot.offset + slot.done);
    } else {
      ::io_uring_prep_read(entry, file_.get(), data, size, slot.offset + slot.done);
    }
    ::io_uring_sqe_set_data(entry, &slot);
  }

  /// Whether the transfer is whole. If not, its rest is queued.
  bool advance(io_uring* ring, Slot& slot, int moved) {
    if (moved <= 0 && moved != -EINTR && moved != -EAGAIN) task_.fail(-moved, slot.offset + slot.done);
    slot.done += static_cast<base::Bytes>(std::max(moved, 0));
    if (slot.done < task_.request.transfer) {
      queue(ring, slot);
      return false;
    }
    buffers_.check(place_of(slot), slot.offset);
    return true;
  }

  Task task_;
  unsigned depth_;
  std::vector<Slot> slots_;
  TransferBuffers buffers_;
  std::deque<Ring> rings_;
  OpenFile file_;
};

}  // namespace

std::unique_ptr<Engine> make_uring_engine(const Task& task) {
  return std::make_unique<UringEngine>(task);
}

}  // namespace stallmap::bench
