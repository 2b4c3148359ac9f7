#include <cerrno>

#include "world/mpi/calls.hpp"

namespace stallmap::world::part {
namespace {

int bytes_moved(const MPI_Status& status) {
  const int cause = errno;
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  errno = cause;
  return bytes;
}

class File final : public MpiFile {
 public:
  File(std::string path, bool writes) : path_(std::move(path)) {
    // Open MPI refuses a name of one letter.
    const std::string name = path_.starts_with('/') ? path_ : "./" + path_;
    const std::string told =
        path_.find(':') == std::string::npos ? path_ : path_ + " (MPICH takes no path with a colon)";
    check(MPI_File_open(MPI_COMM_SELF, name.c_str(), writes ? MPI_MODE_WRONLY : MPI_MODE_RDONLY, MPI_INFO_NULL,
                        &file_),
          "MPI_File_open", told.c_str());
  }

  int write_at(std::uint64_t offset, const void* from, int bytes) override {
    MPI_Status status;
    check(MPI_File_write_at(file_, static_cast<MPI_Offset>(offset), from, bytes, MPI_BYTE, &status),
          "MPI_File_write_at", path_.c_str());
    return bytes_moved(status);
  }
  int read_at(std::uint64_t offset, void* into, int bytes) override {
    MPI_Status status;
    check(MPI_File_read_at(file_, static_cast<MPI_Offset>(offset), into, bytes, MPI_BYTE, &status),
          "MPI_File_read_at", path_.c_str());
    return bytes_moved(status);
  }
  void sync() override { check(MPI_File_sync(file_), "MPI_File_sync", path_.c_str()); }
  void close() override { check(MPI_File_close(&file_), "MPI_File_close", path_.c_str()); }

 private:
  std::string path_;
  MPI_File file_ = MPI_FILE_NULL;
};

}  // namespace

std::unique_ptr<MpiFile> open_file(const std::string& path, bool writes) {
  return std::make_unique<File>(path, writes);
}

}  // namespace stallmap::world::part
