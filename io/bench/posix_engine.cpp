#include "io/bench/open_file.hpp"

namespace stallmap::bench {
namespace {

class PosixEngine final : public Engine {
 public:
  explicit PosixEngine(Task task)
      : task_(std::move(task)), buffers_(task_, static_cast<std::size_t>(task_.request.threads)) {}

  void open() override { file_.open(task_); }

  void run(int lane, Cursor& cursor, Tally& tally) override {
    const auto place = static_cast<std::size_t>(lane);
    const int file = file_.get();
    const auto move = [&](base::Bytes offset, base::Bytes done) {
      std::byte* data = buffers_.at(place) + done;
      const base::Bytes size = task_.request.transfer - done;
      return task_.writes ? ::pwrite(file, data, size, static_cast<off_t>(offset))
                          : ::pread(file, data, size, static_cast<off_t>(offset));
    };
    run_one_by_one(task_, cursor, tally, move, [&](base::Bytes offset) { buffers_.check(place, offset); });
  }

  void close() override { file_.close(task_); }
  [[nodiscard]] std::string path_taken() const override { return task_.request.direct ? "direct" : "buffered"; }

 private:
  Task task_;
  TransferBuffers buffers_;
  OpenFile file_;
};

}  // namespace

std::unique_ptr<Engine> make_posix_engine(const Task& task) {
  return std::make_unique<PosixEngine>(task);
}

}  // namespace stallmap::bench
