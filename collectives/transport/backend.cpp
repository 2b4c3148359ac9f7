#include "collectives/transport/backend.hpp"

namespace stallmap::transport {

Group::Group(std::vector<int> members, int rank) : ranks(std::move(members)) {
  std::sort(ranks.begin(), ranks.end());
  const auto own = std::find(ranks.begin(), ranks.end(), rank);
  if (own == ranks.end()) {
    ranks.clear();
  } else {
    place = static_cast<int>(own - ranks.begin());
  }
}

Buffers Buffers::allocate(world::World& world, device::Device& device, base::Bytes capacity) {
  Buffers buffers{device.allocate(capacity), device.allocate(capacity), capacity};
  const std::vector<std::byte> zeros(std::min(capacity, 16 * base::kMiB));
  for (base::Bytes offset = 0; offset < capacity; offset += zeros.size()) {
    for (const auto& memory : {buffers.send, buffers.receive})
      memory->write(offset, std::span(zeros).first(std::min(zeros.size(), capacity - offset)));
    world.keep_alive();
  }
  return buffers;
}

}  // namespace stallmap::transport
