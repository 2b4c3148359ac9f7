#include <algorithm>
#include <deque>

#include "collectives/communicator.hpp"
#include "world/mpi_check.hpp"

namespace stallmap::collectives {
namespace {

// A chunk travels as a stream of segments, so that adding one overlaps sending the next.
// Segments stay under Open MPI's eager limit for TCP. A larger message waits for the receiver's go-ahead, which
// queues behind the data that flows the other way, and the link then runs at 60% of its rate.
constexpr std::size_t kSegmentFloats = 60 * core::kKiB / sizeof(float);
constexpr std::size_t kInFlight = 32;

struct Send {
  const float* from;
  int count;
  int peer;
  std::size_t needs_received;  ///< it passes on what that many receives have brought
  MPI_Request request = MPI_REQUEST_NULL;
};

struct Receive {
  float* into;
  const float* own;  ///< this rank's term of the sum; null when the finished sums go round
  int count;
  int peer;
  std::size_t needs_sent;  ///< it overwrites what that many sends have read
  MPI_Request request = MPI_REQUEST_NULL;
};

/// Transfers are posted in order and retired in order, which is also the order in which MPI matches them.
template <class Transfer>
struct Lane {
  std::deque<Transfer> waiting;
  std::size_t posted = 0;  ///< of those waiting
  std::size_t retired = 0;

  [[nodiscard]] std::size_t planned() const { return retired + waiting.size(); }
  Transfer* next_to_post() { return posted < std::min(kInFlight, waiting.size()) ? &waiting[posted] : nullptr; }
  bool oldest_completed() { return posted > 0 && world::completed(waiting.front().request); }
  void retire() {
    waiting.pop_front();
    --posted;
    ++retired;
  }
};

/// Whether either writes memory that the other uses.
bool conflict(const Reduction& one, const Reduction& other) {
  const bool shared = one.output == other.output || one.output == other.input || one.input == other.output;
  return shared && one.first < other.first + other.count && other.first < one.first + one.count;
}

class Ring final : public Communicator {
 public:
  explicit Ring(world::World& world) : world_(&world) {}
  ~Ring() override {
    for (const Reduction& reduction : in_use_) {
      world_->abandon(reduction.input);
      world_->abandon(reduction.output);
    }
  }

  void all_reduce(Reduction reduction) override { queued_.push_back(std::move(reduction)); }

  void exchange(int partner, const Reduction& range) override {
    in_use_.push_back(range);
    for (std::size_t first = range.first; first < range.first + range.count; first += kSegmentFloats) {
      const auto count = static_cast<int>(std::min(kSegmentFloats, range.first + range.count - first));
      sends_.waiting.push_back({static_cast<const float*>(range.input->data()) + first, count, partner, 0});
      receives_.waiting.push_back(
          {static_cast<float*>(range.output->data()) + first, nullptr, count, partner, 0});
    }
  }

  core::Poll poll() override {
    core::Poll input{.done = true};
    while (!queued_.empty() && may_overlap(queued_.front())) {
      if (queued_.front().after != nullptr) input = queued_.front().after->poll();
      if (!input.done) break;
      plan(queued_.front());
      queued_.pop_front();
    }
    const bool advanced = transfer();
    if (!sends_.waiting.empty() || !receives_.waiting.empty()) {
      return core::Poll{.advanced = advanced, .slack = 0.125}.while_serving(input);
    }
    in_use_.clear();
    if (input.done && !queued_.empty()) return {.advanced = true};
    input.advanced = advanced;
    return input;
  }

  void close() override {}
  [[nodiscard]] std::string backend() const override { return "mpi"; }
  [[nodiscard]] core::Attributes libraries() const override { return {}; }

 private:
  /// Whether `next` can begin before those in flight have ended.
  [[nodiscard]] bool may_overlap(const Reduction& next) const {
    return std::none_of(in_use_.begin(), in_use_.end(),
                        [&](const Reduction& used) { return conflict(used, next); });
  }

  /// In round k a rank sends chunk (rank - k) and receives chunk (rank - k - 1). After size - 1 rounds each
  /// chunk is summed on one rank, and as many rounds again pass the sums on.
  void plan(const Reduction& reduction) {
    in_use_.push_back(reduction);
    const float* input = static_cast<const float*>(reduction.input->data()) + reduction.first;
    float* output = static_cast<float*>(reduction.output->data()) + reduction.first;
    const auto ranks = static_cast<std::size_t>(world_->size());
    if (ranks == 1) std::copy_n(input, reduction.count, output);

    const int next = (world_->rank() + 1) % world_->size();
    const int previous = (world_->rank() + world_->size() - 1) % world_->size();
    const std::size_t segments = core::divide_up(core::divide_up(reduction.count, ranks), kSegmentFloats);
    const auto piece = [&](std::size_t round, std::size_t segment) {
      const std::size_t chunk = (static_cast<std::size_t>(world_->rank()) + 2 * ranks - round) % ranks;
      const auto edge = [&](std::size_t index) { return index * reduction.count / (ranks * segments); };
      const std::size_t index = chunk * segments + segment;
      return std::pair(edge(index), static_cast<int>(edge(index + 1) - edge(index)));
    };
    for (std::size_t round = 0; round < 2 * (ranks - 1); ++round) {
      for (std::size_t segment = 0; segment < segments; ++segment) {
        const std::size_t before = sends_.planned();
        const auto [out_at, out_count] = piece(round, segment);
        sends_.waiting.push_back(round == 0 ? Send{input + out_at, out_count, next, 0}
                                            : Send{output + out_at, out_count, next, before + 1 - segments});
        const auto [in_at, in_count] = piece(round + 1, segment);
        receives_.waiting.push_back({output + in_at, round < ranks - 1 ? input + in_at : nullptr, in_count,
                                     previous, round >= ranks ? before + 1 - (ranks - 1) * segments : 0});
      }
    }
  }

  /// Whether a transfer was retired.
  bool transfer() {
    for (Receive* in = nullptr;
         (in = receives_.next_to_post()) != nullptr && in->needs_sent <= sends_.retired;) {
      world::check_mpi(
          MPI_Irecv(in->into, in->count, MPI_FLOAT, in->peer, world::tag::kRing, MPI_COMM_WORLD, &in->request),
          "MPI_Irecv");
      ++receives_.posted;
    }
    for (Send* out = nullptr;
         (out = sends_.next_to_post()) != nullptr && out->needs_received <= receives_.retired;) {
      world::check_mpi(MPI_Isend(out->from, out->count, MPI_FLOAT, out->peer, world::tag::kRing, MPI_COMM_WORLD,
                                 &out->request),
                       "MPI_Isend");
      ++sends_.posted;
    }
    const std::size_t retired = sends_.retired + receives_.retired;
    while (sends_.oldest_completed()) sends_.retire();
    if (receives_.oldest_completed()) {
      const Receive& in = receives_.waiting.front();
      if (in.own != nullptr) std::transform(in.into, in.into + in.count, in.own, in.into, std::plus<>());
      receives_.retire();
    }
    return sends_.retired + receives_.retired > retired;
  }

  world::World* world_;
  std::deque<Reduction> queued_;
  std::vector<Reduction> in_use_;
  Lane<Send> sends_;
  Lane<Receive> receives_;
};

}  // namespace

std::unique_ptr<Communicator> connect_ring(world::World& world) {
  return std::make_unique<Ring>(world);
}

}  // namespace stallmap::collectives
