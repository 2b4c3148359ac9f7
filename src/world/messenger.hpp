#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/immovable.hpp"

namespace stallmap::world {

struct Message {
  int source = 0;
  std::string body;
};

/// Point-to-point messages of any length that never block. It owns every buffer that MPI may still touch, so
/// a caller can give up on a message at any moment.
class Messenger : core::Immovable {
 public:
  Messenger();
  ~Messenger();

  void send(int destination, int tag, std::string body);
  /// A message with this tag, from any rank, if a whole one has arrived.
  std::optional<Message> receive(int tag);
  /// Whether all that was sent has left this rank.
  bool flushed();

 private:
  struct Transfers;
  std::unique_ptr<Transfers> transfers_;
};

}  // namespace stallmap::world
