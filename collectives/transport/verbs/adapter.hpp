#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string>

#include "collectives/transport/wire.hpp"

namespace stallmap::transport::verbs {

template <class Object>
using Owned = std::unique_ptr<Object, int (*)(Object*)>;

/// What a partner must know of a port.
struct Address {
  ibv_gid gid;
  std::uint64_t memory;  ///< where it may write
  std::uint32_t key;
  std::uint16_t lid;
  ibv_mtu mtu;
};

/// One open port, with registered memory and a completion queue.
class Adapter : base::Immovable {
 public:
  /// The memory has two halves of this size, to send from and to be written to.
  static constexpr base::Bytes kHalf = base::kMiB;
  static constexpr int kMostQueuePairs = 16;
  static constexpr int kSendDepth = 2;
  static constexpr int kReceiveDepth = 64;

  /// Throws a base::Error that gives the cause and the cure.
  Adapter(const VerbsPort& port, device::Device* gpu);

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] const std::string& how() const { return how_; }
  [[nodiscard]] ibv_cq* completions() const { return queue_.get(); }

  /// Null if the NIC has none to give.
  [[nodiscard]] Owned<ibv_qp> make_queue_pair();
  /// Whether it is ready to send. On RoCE this looks the partner up, which takes a second if that fails.
  [[nodiscard]] bool connect(ibv_qp* pair, const Address& partner, std::uint32_t partners_number) const;
  /// Writes to the partner's memory, whose completion then tells it the size.
  [[nodiscard]] bool post_write(ibv_qp* pair, std::uint64_t id, const Address& partner,
                                std::uint32_t size) const;
  [[nodiscard]] static bool post_receive(ibv_qp* pair, std::uint64_t id);

 private:
  void open(const VerbsPort& port);
  void find_address(const VerbsPort& port);
  void register_memory(const VerbsPort& port, device::Device* gpu);

  std::uint8_t port_;
  std::uint8_t gid_index_ = 0;
  std::uint16_t pkey_index_ = 0;
  std::uint8_t service_level_ = 0;
  std::uint8_t traffic_class_ = 0;
  bool routed_ = false;  ///< packets have a global header
  std::uint32_t most_inline_ = 0;
  Address address_{};
  std::string how_;
  std::shared_ptr<void> memory_;
  Owned<ibv_context> context_{nullptr, nullptr};
  Owned<ibv_pd> domain_{nullptr, nullptr};
  Owned<ibv_mr> region_{nullptr, nullptr};
  Owned<ibv_cq> queue_{nullptr, nullptr};
};

}  // namespace stallmap::transport::verbs
