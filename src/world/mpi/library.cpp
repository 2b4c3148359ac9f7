#include <algorithm>
#include <cstring>

#include "base/part.hpp"
#include "world/mpi/calls.hpp"

namespace stallmap::world {
namespace part {
namespace {

// A handle is a pointer in Open MPI and an int in MPICH.
template <class Handle>
std::uintptr_t to_number(Handle handle) {
  std::uintptr_t number = 0;
  std::memcpy(&number, static_cast<const void*>(&handle),
              sizeof(Handle));  // NOLINT(bugprone-sizeof-expression)
  return number;
}

template <class Handle>
Handle to_handle(std::uintptr_t number) {
  Handle handle{};
  std::memcpy(static_cast<void*>(&handle), &number, sizeof(Handle));  // NOLINT(bugprone-sizeof-expression)
  return handle;
}

class Library final : public Mpi {
 public:
  [[nodiscard]] std::string version() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    std::replace(text.begin(), text.end(), '\t', ' ');
    const std::string all = text.data();
    return all.substr(0, all.find_first_of(",\n"));
  }

  [[nodiscard]] std::optional<bool> has_setting(const char* name) const override {
    int provided = 0;
    int index = 0;
    // The tool interface stays open, since closing it would unload what MPI_Init is about to load again.
    if (MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) return std::nullopt;
    return MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS;
  }

  [[nodiscard]] bool start(bool threads) const override {
    const int level = threads ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE;
    int provided = 0;
    check(MPI_Init_thread(nullptr, nullptr, level, &provided), "MPI_Init_thread");
    check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    return provided >= level;
  }

  [[nodiscard]] Place place() const override {
    Place own;
    check(MPI_Comm_rank(MPI_COMM_WORLD, &own.rank), "MPI_Comm_rank");
    check(MPI_Comm_size(MPI_COMM_WORLD, &own.size), "MPI_Comm_size");
    return own;
  }

  void finalize() const override { MPI_Finalize(); }

  [[nodiscard]] MpiRequest send(const void* from, int bytes, int destination, int tag) const override {
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Isend(from, bytes, MPI_BYTE, destination, tag, MPI_COMM_WORLD, &request), "MPI_Isend");
    return {.handle = to_number(request), .pending = true};
  }

  [[nodiscard]] MpiRequest receive(void* into, int bytes, int source, int tag) const override {
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Irecv(into, bytes, MPI_BYTE, source, tag, MPI_COMM_WORLD, &request), "MPI_Irecv");
    return {.handle = to_number(request), .pending = true};
  }

  [[nodiscard]] std::optional<MpiArrival> probe(int tag) const override {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    check(MPI_Improbe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &message, &status), "MPI_Improbe");
    if (found == 0) return std::nullopt;
    MpiArrival arrival{.handle = to_number(message), .source = status.MPI_SOURCE};
    check(MPI_Get_count(&status, MPI_BYTE, &arrival.bytes), "MPI_Get_count");
    return arrival;
  }

  [[nodiscard]] MpiRequest receive(void* into, const MpiArrival& arrival) const override {
    auto message = to_handle<MPI_Message>(arrival.handle);
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Imrecv(into, arrival.bytes, MPI_BYTE, &message, &request), "MPI_Imrecv");
    return {.handle = to_number(request), .pending = true};
  }

  [[nodiscard]] bool completed(MpiRequest& request) const override {
    if (!request.pending) return true;
    auto handle = to_handle<MPI_Request>(request.handle);
    int done = 0;
    const int code = MPI_Test(&handle, &done, MPI_STATUS_IGNORE);
    request.pending = handle != MPI_REQUEST_NULL;
    check(code, "MPI_Test");
    return done != 0;
  }

  void barrier() const override { check(MPI_Barrier(MPI_COMM_WORLD), "MPI_Barrier"); }

  [[nodiscard]] double min(double value) const override {
    check(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD), "MPI_Allreduce");
    return value;
  }

  [[nodiscard]] std::unique_ptr<MpiGroup> split(std::optional<int> colour, int place) const override {
    MPI_Comm communicator = MPI_COMM_NULL;
    check(MPI_Comm_split(MPI_COMM_WORLD, colour.value_or(MPI_UNDEFINED), place, &communicator),
          "MPI_Comm_split");
    return colour ? adopt_group(communicator) : nullptr;
  }

  [[nodiscard]] std::unique_ptr<MpiFile> open(const std::string& path, bool writes) const override {
    return open_file(path, writes);
  }
};

const Mpi& mpi() {
  static const Library library;
  return library;
}

}  // namespace
}  // namespace part

STALLMAP_OFFER(mpi);

}  // namespace stallmap::world
