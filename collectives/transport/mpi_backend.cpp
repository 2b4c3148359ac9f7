#include <climits>
#include <cstring>

#include "collectives/transport/backend.hpp"
#include "collectives/transport/mpi_elements.hpp"
#include "world/mpi_check.hpp"

namespace stallmap::transport {
namespace {

using base::Collective;
using world::check_mpi;

/// MPI before version 4 counts in ints, and libraries multiply those by the element's size in ints too.
constexpr base::Bytes kLargestCall = INT_MAX;
constexpr base::Bytes kPiece = base::kGiB;

/// Every call uses the same buffers, as the Intel and OSU benchmarks do.
class MpiBackend final : public Backend {
 public:
  MpiBackend(MPI_Comm communicator, const Group& group, Buffers buffers)
      : communicator_(communicator),
        rank_(group.place),
        ranks_(group.size()),
        buffers_(std::move(buffers)),
        output_(static_cast<std::byte*>(buffers_.receive->data())) {}

  [[nodiscard]] std::string obstacle(const Call& call) const override {
    const base::Shape shape = shape_of(call);
    const bool in_blocks = call.collective == Collective::all_gather || call.collective == Collective::alltoall;
    return in_blocks && shape.count * width_of(call.element) / 16 > INT_MAX
               ? "MPI cannot send one rank over 32 GiB at once"
               : "";
  }

  Layout prepare(const Call& call) override {
    call_ = call;
    shape_ = shape_of(call);
    width_ = width_of(call.element);
    type_ = MpiElements::type(call.element);
    operation_ = elements_.operation(call.element, call.reduce);
    large_ = shape_.bytes > kLargestCall;
    const base::Bytes own_part = static_cast<base::Bytes>(rank_) * shape_.count * width_;
    layout_ = {call.in_place && call.collective == Collective::all_gather ? own_part : 0,
               large_ && summed_in_place() && call.collective == Collective::reduce_scatter ? own_part : 0};
    input_ = call.in_place ? output_ : static_cast<std::byte*>(buffers_.send->data());
    return layout_;
  }

  void reserve_marks(std::size_t count) override { marks_.resize(count); }

  void issue(std::size_t /*turn*/) override {
    switch (call_.collective) {
      case Collective::all_reduce:
      case Collective::reduce_scatter:
        return reduce();
      case Collective::alltoall:
        return exchange_blocks(MPI_Alltoall, "MPI_Alltoall");
      case Collective::all_gather:
        return exchange_blocks(MPI_Allgather, "MPI_Allgather");
      case Collective::broadcast:
        return broadcast();
      case Collective::sendrecv:
        return pass_on();
    }
  }

  void mark(std::size_t index) override { marks_[index] = std::chrono::steady_clock::now(); }
  void wait(world::Pulse& /*pulse*/) override {}
  [[nodiscard]] base::Seconds between(std::size_t first_mark, std::size_t last_mark) const override {
    return marks_.at(last_mark) - marks_.at(first_mark);
  }
  void close() override { check_mpi(MPI_Comm_free(&communicator_), "MPI_Comm_free"); }
  [[nodiscard]] std::string name() const override { return "mpi"; }

 private:
  [[nodiscard]] base::Shape shape_of(const Call& call) const {
    return {call.collective, call.requested, width_of(call.element), static_cast<std::size_t>(ranks_)};
  }
  [[nodiscard]] bool summed_in_place() const { return call_.in_place || call_.reduce == Reduce::mulsum; }

  /// call(offset, count) for the whole count, in pieces if it is large.
  template <class PieceCall>
  void in_pieces(const PieceCall& call) const {
    if (!large_) return call(0, static_cast<int>(shape_.count));
    for (base::Bytes offset = 0; offset < shape_.count * width_; offset += kPiece)
      call(offset, static_cast<int>(std::min(kPiece, shape_.count * width_ - offset) / width_));
  }

  void reduce() {
    if (call_.reduce == Reduce::mulsum)
      scale(call_.element, input_, output_, shape_.input, premultiplier(rank_), 1);
    if (call_.collective == Collective::all_reduce) {
      in_pieces([&](base::Bytes offset, int count) {
        check_mpi(MPI_Allreduce(summed_in_place() ? MPI_IN_PLACE : input_ + offset, output_ + offset, count,
                                type_, operation_, communicator_),
                  "MPI_Allreduce");
      });
    } else if (!large_) {
      check_mpi(MPI_Reduce_scatter_block(summed_in_place() ? MPI_IN_PLACE : input_, output_,
                                         static_cast<int>(shape_.count), type_, operation_, communicator_),
                "MPI_Reduce_scatter_block");
    } else {
      for (int root = 0; root < ranks_; ++root) reduce_to(root);
    }
    std::byte* result = output_ + layout_.output_offset;
    if (call_.reduce == Reduce::avg) scale(call_.element, result, result, shape_.output, 1, ranks_);
  }

  void reduce_to(int root) {
    std::byte* terms =
        (summed_in_place() ? output_ : input_) + static_cast<base::Bytes>(root) * shape_.count * width_;
    in_pieces([&](base::Bytes offset, int count) {
      check_mpi(MPI_Reduce(summed_in_place() && root == rank_ ? MPI_IN_PLACE : terms + offset,
                           root == rank_ ? output_ + layout_.output_offset + offset : nullptr, count, type_,
                           operation_, root, communicator_),
                "MPI_Reduce");
    });
  }

  void exchange_blocks(decltype(&MPI_Alltoall) function, const char* name) {
    const auto count = static_cast<int>(large_ ? shape_.count * width_ / 16 : shape_.count);
    MPI_Datatype type = large_ ? elements_.block() : type_;
    check_mpi(
        function(call_.in_place ? MPI_IN_PLACE : input_, count, type, output_, count, type, communicator_),
        name);
  }

  /// MPI has one buffer. Out of place the root fills its output as NCCL's does, once the others have theirs.
  void broadcast() {
    std::byte* buffer = rank_ == call_.root ? input_ : output_;
    in_pieces([&](base::Bytes offset, int count) {
      check_mpi(MPI_Bcast(buffer + offset, count, type_, call_.root, communicator_), "MPI_Bcast");
    });
    if (buffer != output_) std::memcpy(output_, buffer, shape_.bytes);
  }

  void pass_on() {
    const int next = rank_ + 1 == ranks_ ? 0 : rank_ + 1;
    const int previous = (rank_ == 0 ? ranks_ : rank_) - 1;
    in_pieces([&](base::Bytes offset, int count) {
      check_mpi(call_.in_place ? MPI_Sendrecv_replace(output_ + offset, count, type_, next, 0, previous, 0,
                                                      communicator_, MPI_STATUS_IGNORE)
                               : MPI_Sendrecv(input_ + offset, count, type_, next, 0, output_ + offset, count,
                                              type_, previous, 0, communicator_, MPI_STATUS_IGNORE),
                "MPI_Sendrecv");
    });
  }

  MPI_Comm communicator_;
  int rank_;
  int ranks_;
  Buffers buffers_;
  std::byte* output_;
  MpiElements elements_;
  std::vector<std::chrono::steady_clock::time_point> marks_;

  Call call_;
  base::Shape shape_ = shape_of(call_);
  Layout layout_;
  base::Bytes width_ = 0;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  MPI_Op operation_ = MPI_OP_NULL;
  bool large_ = false;
  std::byte* input_ = nullptr;
};

}  // namespace

std::unique_ptr<Backend> connect_mpi_backend(world::World& world, const Group& group, const Buffers& buffers) {
  world.open_lifeline();
  world.barrier();
  MPI_Comm communicator = MPI_COMM_NULL;
  world.blocking("MPI to connect", [&](world::Pulse& /*pulse*/) {
    check_mpi(MPI_Comm_split(MPI_COMM_WORLD, group.ranks.empty() ? MPI_UNDEFINED : group.ranks.front(),
                             group.place, &communicator),
              "MPI_Comm_split");
  });
  return group.ranks.empty() ? nullptr : std::make_unique<MpiBackend>(communicator, group, buffers);
}

}  // namespace stallmap::transport
