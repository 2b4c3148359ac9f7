// Several GPUs in one process, and buffers that NCCL knows.
#include <algorithm>
#include <thread>

#include "base/part.hpp"
#include "base/workers.hpp"
#include "collectives/transport/nccl/clique.hpp"

namespace stallmap::transport {
namespace {

/// One thread drives them all. NCCL needs their calls in one group, or the first would wait for the others.
class SeatsBackend final : public Backend {
 public:
  struct Member {
    std::shared_ptr<device::Device> device;
    std::unique_ptr<Backend> backend;
  };

  explicit SeatsBackend(std::vector<Member> members) : members_(std::move(members)) {}

  [[nodiscard]] std::string obstacle(const Call& call) const override { return first().obstacle(call); }
  Layout prepare(const Call& call) override { return prepare_seats(call).front(); }
  std::vector<Layout> prepare_seats(const Call& call) override {
    std::vector<Layout> layouts;
    each([&](Backend& own) { layouts.push_back(own.prepare(call)); });
    return layouts;
  }
  void reserve_marks(std::size_t count) override { first().reserve_marks(count); }
  void begin_batch() override { first().begin_batch(); }
  void end_batch() override { first().end_batch(); }
  void issue(std::size_t turn) override {
    // A communicator knows its GPU, so none need be made current.
    members_.front().backend->begin_batch();
    for (const Member& member : members_) member.backend->issue(turn);
    members_.front().backend->end_batch();
  }
  void begin_graph() override {
    each([](Backend& own) { own.begin_graph(); });
  }
  void end_graph() override {
    each([](Backend& own) { own.end_graph(); });
  }
  void replay() override {
    each([](Backend& own) { own.replay(); });
  }
  void mark(std::size_t index) override { first().mark(index); }
  void wait(world::Pulse& pulse) override {
    // An error on one communicator leaves the others waiting, so each is asked in every turn.
    for (bool all = false; !all; std::this_thread::yield()) {
      all = true;
      each([&](Backend& own) { all = own.poll(pulse) && all; });
    }
  }
  [[nodiscard]] base::Seconds between(std::size_t first_mark, std::size_t last_mark) const override {
    return first().between(first_mark, last_mark);
  }
  void close() override {
    each([](Backend& own) { own.close(); });
  }
  [[nodiscard]] std::string name() const override { return "nccl"; }

 private:
  [[nodiscard]] Backend& first() const {
    members_.front().device->make_current();
    return *members_.front().backend;
  }
  template <class Work>
  void each(const Work& work) {
    for (const Member& member : members_) {
      member.device->make_current();
      work(*member.backend);
    }
  }

  std::vector<Member> members_;
};

template <class Function>
Function* needed(const nccl::Library& library, const char* name, const char* version) {
  auto* const function = library.file.find<Function>(name);
  if (function == nullptr) throw base::UsageError(std::string("that -R needs NCCL ") + version + " or later");
  return function;
}

/// Only NCCL's own allocator gives memory that NVLink SHARP and symmetric kernels can use in place.
std::shared_ptr<device::Memory> allocate_by_nccl(const nccl::Library& library, base::Bytes size) {
  void* data = nullptr;
  auto* const free = needed<ncclResult_t(void*)>(library, "ncclMemFree", "2.19");
  library.check(needed<ncclResult_t(void**, std::size_t)>(library, "ncclMemAlloc", "2.19")(&data, size),
                "ncclMemAlloc");
  return std::make_shared<device::cuda::DeviceMemory>(data, size, free);
}

// Older headers lack the calls that register memory.
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)
using Window = ncclWindow_t;
#else
using Window = void*;
#endif

/// Registers the memory through NAMERegister, which gives a Token, and has the clique undo that at its end.
template <class Token, class... Flags>
void register_memory(nccl::Clique& clique, const std::string& name, const char* since, void* data,
                     std::size_t size, Flags... flags) {
  auto* const undo =
      needed<ncclResult_t(ncclComm_t, Token)>(clique.library, (name + "Deregister").c_str(), since);
  auto* const start = needed<ncclResult_t(ncclComm_t, void*, std::size_t, Token*, Flags...)>(
      clique.library, (name + "Register").c_str(), since);
  Token token = nullptr;
  clique.check(start(clique.handle, data, size, &token, flags...), "registering a buffer");
  if (token != nullptr)
    clique.registrations.emplace_back([undo, handle = clique.handle, token] { return undo(handle, token); });
}

bool register_buffers(nccl::Clique& clique, const Buffers& buffers, Registration registration) {
  constexpr int kSymmetric = 1;
  for (const auto& memory : {buffers.send, buffers.receive}) {
    if (registration == Registration::symmetric) {
      register_memory<Window>(clique, "ncclCommWindow", "2.27", memory->data(), buffers.capacity, kSymmetric);
    } else {
      register_memory<void*>(clique, "ncclComm", "2.19", memory->data(), buffers.capacity);
    }
  }
  return clique.registrations.size() == 2;
}

struct Joining {
  std::vector<Seat> seats;
  std::vector<std::unique_ptr<nccl::Clique>> cliques;
};

}  // namespace

namespace part {

std::unique_ptr<Backend> connect_nccl_seats(world::World& world, const Group& ranks, std::vector<Seat>& seats,
                                            base::Bytes capacity, Registration registration) {
  world.open_lifeline();
  const nccl::Library library = nccl::load_everywhere(world);
  // A thread that hangs in NCCL outlives this call.
  const auto joining = std::make_shared<Joining>();
  for (Seat& seat : seats) {
    seat.device->make_current();
    const auto allocate = [&] {
      return registration == Registration::none && library.file.find<void()>("ncclMemAlloc") == nullptr
                 ? seat.device->allocate(capacity)
                 : allocate_by_nccl(library, capacity);
    };
    seat.buffers = {allocate(), allocate(), capacity};
    seat.buffers.clear(world);
    joining->cliques.emplace_back(std::make_unique<nccl::Clique>(library))->shares_thread = seats.size() > 1;
  }
  joining->seats = seats;
  world.start_nccl([&] {
    const base::Workers threads(static_cast<int>(seats.size()),
                                [joining, registration, id = nccl::Clique::agree_on_id(world, library, ranks)](
                                    int index, const auto& /*stop*/) {
                                  Seat& seat = joining->seats.at(static_cast<std::size_t>(index));
                                  nccl::Clique& clique = *joining->cliques.at(static_cast<std::size_t>(index));
                                  seat.device->make_current();
                                  clique.join(id, seat.group);
                                  if (registration != Registration::none)
                                    seat.registered = register_buffers(clique, seat.buffers, registration);
                                });
    world.wait("NCCL to connect", world::WaitOn::peers, [&] { return base::Poll{.done = threads.finished()}; });
  });
  seats = joining->seats;
  std::vector<SeatsBackend::Member> members;
  members.reserve(seats.size());
  for (const Seat& seat : seats)
    members.push_back({seat.device, nccl::make_backend(world, seat.group, seat.buffers,
                                                       std::move(joining->cliques.at(members.size())))});
  if (members.size() == 1) return std::move(members.front().backend);
  return std::make_unique<SeatsBackend>(std::move(members));
}

}  // namespace part

STALLMAP_OFFER(connect_nccl_seats);

}  // namespace stallmap::transport
