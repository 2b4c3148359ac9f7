#include "io/bench/engine.hpp"
#include "world/mpi.hpp"

namespace stallmap::bench {
namespace {

/// Independent calls at explicit offsets, as IOR's MPIIO makes by default. Each rank opens the file
/// alone, since in a collective open nothing could tell whose mount is stuck.
class MpiEngine final : public Engine {
 public:
  explicit MpiEngine(Task task) : task_(std::move(task)), buffers_(task_, 1) {}

  void open() override { file_ = world::mpi().open(task_.path, task_.writes); }

  void run(int /*lane*/, Cursor& cursor, Tally& tally) override {
    const auto move = [&](base::Bytes offset, base::Bytes done) -> ssize_t {
      const auto size = static_cast<int>(std::min(task_.request.transfer - done, base::kGiB));
      errno = 0;
      const int moved = task_.writes ? file_->write_at(offset, buffers_.at(0) + done, size)
                                     : file_->read_at(offset, buffers_.at(0) + done, size);
      const int cause = errno;
      // Open MPI reports a failed write as a success that moved nothing.
      if (moved <= 0) task_.fail(task_.writes && cause == 0 ? EIO : cause, offset);
      return moved;
    };
    run_one_by_one(task_, cursor, tally, move, [&](base::Bytes offset) { buffers_.check(0, offset); });
  }

  void close() override {
    if (task_.writes && task_.request.fsync) file_->sync();
    file_->close();
  }
  [[nodiscard]] std::string path_taken() const override { return "buffered"; }

 private:
  Task task_;
  TransferBuffers buffers_;
  std::unique_ptr<world::MpiFile> file_;
};

}  // namespace

std::unique_ptr<Engine> make_mpi_engine(const Task& task) {
  return std::make_unique<MpiEngine>(task);
}

}  // namespace stallmap::bench
