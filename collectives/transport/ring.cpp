#include <algorithm>
#include <deque>
#include <numeric>

#include "collectives/transport/communicator.hpp"
#include "world/mpi.hpp"
#include "world/tags.hpp"

namespace stallmap::transport {
namespace {

// A chunk travels as a stream of segments, so that adding one overlaps sending the next.
// Segments stay under Open MPI's eager limit for TCP. A larger message waits for the receiver's go-ahead, which
// queues behind the data that flows the other way, and the link then runs at 60% of its rate.
constexpr std::size_t kSegmentFloats = 60 * base::kKiB / sizeof(float);
constexpr std::size_t kInFlight = 32;
constexpr int kFloatBytes = sizeof(float);

struct Send {
  const float* from;
  int count;
  int peer;
  std::size_t needs_received;  ///< it passes on what that many receives have brought
  world::MpiRequest request{};
};

struct Receive {
  float* into;
  const float* own;  ///< this rank's term of the sum; null when the finished sums go round
  int count;
  int peer;
  std::size_t needs_sent;  ///< it overwrites what that many sends have read
  world::MpiRequest request{};
};

/// Transfers are posted in order and retired in order, which is also the order in which MPI matches them.
template <class Transfer>
struct Lane {
  std::deque<Transfer> waiting;
  std::size_t posted = 0;  ///< of those waiting
  std::size_t retired = 0;

  [[nodiscard]] std::size_t planned() const { return retired + waiting.size(); }
  Transfer* next_to_post() { return posted < std::min(kInFlight, waiting.size()) ? &waiting[posted] : nullptr; }
  bool oldest_completed() { return posted > 0 && world::mpi().completed(waiting.front().request); }
  void retire() {
    waiting.pop_front();
    --posted;
    ++retired;
  }
};

/// Whether either writes memory that the other uses.
bool conflict(const Operation& one, const Operation& other) {
  const bool shared = one.output == other.output || one.output == other.input || one.input == other.output;
  return shared && one.first < other.first + other.count && other.first < one.first + one.count;
}

class Ring final : public Communicator {
 public:
  explicit Ring(world::World& world) : world_(&world) {
    std::vector<int> all(static_cast<std::size_t>(world.size()));
    std::iota(all.begin(), all.end(), 0);
    groups_.emplace_back(std::move(all), world.rank());
  }
  ~Ring() override {
    for (const Operation& operation : in_use_) {
      world_->abandon(operation.input);
      world_->abandon(operation.output);
    }
  }

  std::size_t add_group(const Group& group) override {
    groups_.push_back(group);
    return groups_.size() - 1;
  }

  void start(Operation operation) override { queued_.push_back(std::move(operation)); }

  void exchange(int partner, const Operation& range) override {
    in_use_.push_back(range);
    plan_sends(input_of(range), range.count, partner);
    plan_receives(output_of(range), range.count, partner);
  }

  base::Poll poll() override {
    base::Poll input{.done = true};
    while (!queued_.empty() && may_overlap(queued_.front())) {
      if (queued_.front().after != nullptr) input = queued_.front().after->poll();
      if (!input.done) break;
      plan(queued_.front());
      queued_.pop_front();
    }
    const bool advanced = transfer();
    if (!sends_.waiting.empty() || !receives_.waiting.empty()) {
      return base::Poll{.advanced = advanced, .slack = 0.125}.while_serving(input);
    }
    in_use_.clear();
    if (input.done && !queued_.empty()) return {.advanced = true};
    input.advanced = advanced;
    return input;
  }

  void close() override {}
  [[nodiscard]] std::string backend() const override { return "mpi"; }
  [[nodiscard]] record::Attributes libraries() const override { return {}; }

 private:
  /// Whether `next` can begin before those in flight have ended.
  [[nodiscard]] bool may_overlap(const Operation& next) const {
    return std::none_of(in_use_.begin(), in_use_.end(),
                        [&](const Operation& used) { return conflict(used, next); });
  }

  static const float* input_of(const Operation& operation) {
    return static_cast<const float*>(operation.input->data()) + operation.first;
  }
  static float* output_of(const Operation& operation) {
    return static_cast<float*>(operation.output->data()) + operation.first;
  }

  /// With `relayed`, each segment waits for its like among the last receives that were planned.
  void plan_sends(const float* from, std::size_t count, int peer, bool relayed = false) {
    std::size_t needed = receives_.planned() - (relayed ? base::divide_up(count, kSegmentFloats) : 0);
    for (std::size_t at = 0; at < count; at += kSegmentFloats)
      sends_.waiting.push_back(
          {from + at, static_cast<int>(std::min(kSegmentFloats, count - at)), peer, relayed ? ++needed : 0});
  }
  void plan_receives(float* into, std::size_t count, int peer) {
    for (std::size_t at = 0; at < count; at += kSegmentFloats)
      receives_.waiting.push_back(
          {into + at, nullptr, static_cast<int>(std::min(kSegmentFloats, count - at)), peer, 0});
  }

  void plan(const Operation& operation) {
    using base::Collective;
    in_use_.push_back(operation);
    const Group& group = groups_.at(operation.group);
    const std::size_t ranks = group.ranks.size();
    const auto place = static_cast<std::size_t>(group.place);
    const auto member = [&](std::size_t ahead) { return group.ranks[(place + ahead) % ranks]; };
    const float* input = input_of(operation);
    float* output = output_of(operation);
    const std::size_t part = operation.count / ranks;
    if (ranks == 1 || (operation.collective == Collective::broadcast && place == 0))
      std::copy_n(input, operation.count, output);
    if (ranks == 1) return;
    if (operation.collective == Collective::all_gather || operation.collective == Collective::alltoall)
      std::copy_n(input + place * part, part, output + place * part);

    if (operation.collective == Collective::alltoall) {
      for (std::size_t ahead = 1; ahead < ranks; ++ahead) {
        plan_sends(input + (place + ahead) % ranks * part, part, member(ahead));
        plan_receives(output + (place + ranks - ahead) % ranks * part, part, member(ranks - ahead));
      }
    } else if (operation.collective == Collective::sendrecv) {
      plan_sends(input, operation.count, member(1));
      plan_receives(output, operation.count, member(ranks - 1));
    } else if (operation.collective == Collective::broadcast) {
      if (place > 0) plan_receives(output, operation.count, member(ranks - 1));
      if (place + 1 < ranks) plan_sends(output, operation.count, member(1), place > 0);
    } else {
      plan_ring(operation, group);
    }
  }

  /// In round k a member sends chunk (place - k - 1) and receives the one before it. After size - 1 rounds each
  /// has the sum of its own chunk, which is a reduce-scatter. As many rounds again pass those on, which is an
  /// all-gather.
  void plan_ring(const Operation& operation, const Group& group) {
    const std::size_t ranks = group.ranks.size();
    const auto place = static_cast<std::size_t>(group.place);
    const int next = group.ranks[(place + 1) % ranks];
    const int previous = group.ranks[(place + ranks - 1) % ranks];
    const float* input = input_of(operation);
    float* output = output_of(operation);
    const std::size_t segments = base::divide_up(base::divide_up(operation.count, ranks), kSegmentFloats);
    const auto piece = [&](std::size_t round, std::size_t segment) {
      const std::size_t chunk = (place + 3 * ranks - round - 1) % ranks;
      const auto edge = [&](std::size_t index) { return index * operation.count / (ranks * segments); };
      const std::size_t index = chunk * segments + segment;
      return std::pair(edge(index), static_cast<int>(edge(index + 1) - edge(index)));
    };
    const std::size_t first = operation.collective == base::Collective::all_gather ? ranks - 1 : 0;
    const std::size_t end = (operation.collective == base::Collective::reduce_scatter ? 1 : 2) * (ranks - 1);
    for (std::size_t round = first; round < end; ++round) {
      for (std::size_t segment = 0; segment < segments; ++segment) {
        const std::size_t sent = sends_.planned();
        const auto [out_at, out_count] = piece(round, segment);
        sends_.waiting.push_back(
            round == first ? Send{input + out_at, out_count, next, 0}
                           : Send{output + out_at, out_count, next, receives_.planned() + 1 - segments});
        const auto [in_at, in_count] = piece(round + 1, segment);
        receives_.waiting.push_back({output + in_at, round < ranks - 1 ? input + in_at : nullptr, in_count,
                                     previous, round >= first + ranks ? sent + 1 - (ranks - 1) * segments : 0});
      }
    }
  }

  /// Whether a transfer was retired.
  bool transfer() {
    for (Receive* in = nullptr;
         (in = receives_.next_to_post()) != nullptr && in->needs_sent <= sends_.retired;) {
      in->request = world::mpi().receive(in->into, in->count * kFloatBytes, in->peer, world::tag::kRing);
      ++receives_.posted;
    }
    for (Send* out = nullptr;
         (out = sends_.next_to_post()) != nullptr && out->needs_received <= receives_.retired;) {
      out->request = world::mpi().send(out->from, out->count * kFloatBytes, out->peer, world::tag::kRing);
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
  std::vector<Group> groups_;
  std::deque<Operation> queued_;
  std::vector<Operation> in_use_;
  Lane<Send> sends_;
  Lane<Receive> receives_;
};

}  // namespace

std::unique_ptr<Communicator> connect_ring(world::World& world) {
  return std::make_unique<Ring>(world);
}

}  // namespace stallmap::transport
