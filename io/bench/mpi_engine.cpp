#include <fmt/format.h>

#include "io/bench/engine.hpp"
#include "world/mpi_check.hpp"

namespace stallmap::bench {
namespace {

/// Independent calls at explicit offsets, as IOR's MPIIO makes by default. Each rank opens the file
/// alone, since in a collective open nothing could tell whose mount is stuck.
class MpiEngine final : public Engine {
 public:
  explicit MpiEngine(Task task) : task_(std::move(task)), buffers_(task_, 1) {}

  void open() override {
    // Open MPI refuses a name of one letter.
    const std::string path = task_.path.starts_with('/') ? task_.path : "./" + task_.path;
    check(MPI_File_open(MPI_COMM_SELF, path.c_str(), task_.writes ? MPI_MODE_WRONLY : MPI_MODE_RDONLY,
                        MPI_INFO_NULL, &file_),
          "MPI_File_open");
  }

  void run(int /*lane*/, Cursor& cursor, Tally& tally) override {
    const auto move = [&](base::Bytes offset, base::Bytes done) -> ssize_t {
      const auto size = static_cast<int>(std::min(task_.request.transfer - done, base::kGiB));
      MPI_Status status;
      errno = 0;
      if (task_.writes) {
        check(MPI_File_write_at(file_, static_cast<MPI_Offset>(offset), buffers_.at(0) + done, size, MPI_BYTE,
                                &status),
              "MPI_File_write_at");
      } else {
        check(MPI_File_read_at(file_, static_cast<MPI_Offset>(offset), buffers_.at(0) + done, size, MPI_BYTE,
                               &status),
              "MPI_File_read_at");
      }
      const int cause = errno;
      int moved = 0;
      MPI_Get_count(&status, MPI_BYTE, &moved);
      // Open MPI reports a failed write as a success that moved nothing.
      if (moved <= 0) task_.fail(task_.writes && cause == 0 ? EIO : cause, offset);
      return moved;
    };
    run_one_by_one(task_, cursor, tally, move, [&](base::Bytes offset) { buffers_.check(0, offset); });
  }

  void close() override {
    if (task_.writes && task_.request.fsync) check(MPI_File_sync(file_), "MPI_File_sync");
    check(MPI_File_close(&file_), "MPI_File_close");
  }
  [[nodiscard]] std::string path_taken() const override { return "buffered"; }

 private:
  void check(int code, const char* call) const {
    if (code != MPI_SUCCESS) world::check_mpi(code, fmt::format("{} on {}", call, task_.path).c_str());
  }

  Task task_;
  TransferBuffers buffers_;
  MPI_File file_ = MPI_FILE_NULL;
};

}  // namespace

std::unique_ptr<Engine> make_mpi_engine(const Task& task) {
  return std::make_unique<MpiEngine>(task);
}

}  // namespace stallmap::bench
