#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/immovable.hpp"

namespace stallmap::world {

/// An all-gather through the launcher's own connections, which works where MPI's paths between the nodes do
/// not.
class NoticeBoard : base::Immovable {
 public:
  virtual ~NoticeBoard() = default;
  /// Collective.
  virtual void post(const std::string& value) = 0;
  /// Every rank's value, once all have posted.
  virtual std::optional<std::vector<std::string>> read() = 0;
};

/// Null unless MPI was started through a PMIx library that this process can call too. CMake picks the
/// definition.
std::unique_ptr<NoticeBoard> open_notice_board(int ranks);

}  // namespace stallmap::world
