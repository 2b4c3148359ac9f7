#include "io/bench/open_file.hpp"
#include "io/data/engine.hpp"

namespace stallmap::bench {
namespace {

/// One thread's part of a task, as the transfers of an engine.
class Lane final : public data::Transfers {
 public:
  Lane(const TransferBuffers& buffers, std::size_t first_place, base::Bytes size, Cursor& cursor, Tally& tally)
      : buffers_(&buffers), first_place_(first_place), size_(size), cursor_(&cursor), tally_(&tally) {}

  std::optional<data::Transfer> next(std::size_t slot, Clock::time_point now) override {
    const std::optional<base::Bytes> offset = cursor_->next(now);
    if (!offset) return std::nullopt;
    return data::Transfer{
        .offset = *offset, .data = buffers_->at(first_place_ + slot), .size = size_, .needed = size_};
  }
  void done(std::size_t slot, const data::Transfer& transfer, Clock::time_point began,
            Clock::time_point now) override {
    buffers_->check(first_place_ + slot, transfer.offset);
    tally_->add(now - began, now - cursor_->start());
  }

 private:
  const TransferBuffers* buffers_;
  std::size_t first_place_;
  base::Bytes size_;
  Cursor* cursor_;
  Tally* tally_;
};

/// Runs a task on one of the engines that also read data sets.
class HostEngine final : public Engine {
 public:
  HostEngine(Task task, const data::EngineKind& kind)
      : task_(std::move(task)),
        buffers_(task_, task_.request.queue_depth * static_cast<std::size_t>(task_.request.threads)) {
    for (int lane = 0; lane < task_.request.threads; ++lane)
      engines_.push_back(kind.make(task_.request.queue_depth,
                                   "-a POSIX with --threads also keeps several transfers in flight"));
  }

  void open() override { file_.open(task_); }

  void run(int lane, Cursor& cursor, Tally& tally) override {
    const auto place = static_cast<std::size_t>(lane);
    Lane transfers(buffers_, place * task_.request.queue_depth, task_.request.transfer, cursor, tally);
    if (const auto error = engines_[place]->run(
            {.descriptor = file_.get(), .writes = task_.writes, .direct = task_.request.direct}, transfers))
      task_.fail(error->code, error->offset);
  }

  void close() override { file_.close(task_); }
  [[nodiscard]] std::string path_taken() const override { return task_.request.direct ? "direct" : "buffered"; }

 private:
  Task task_;
  TransferBuffers buffers_;
  std::vector<std::unique_ptr<data::Engine>> engines_;
  OpenFile file_;
};

}  // namespace

std::unique_ptr<Engine> make_posix_engine(const Task& task) {
  return std::make_unique<HostEngine>(task, data::posix_engine());
}

std::unique_ptr<Engine> make_uring_engine(const Task& task) {
  return std::make_unique<HostEngine>(task, data::uring_engine());
}

}  // namespace stallmap::bench
