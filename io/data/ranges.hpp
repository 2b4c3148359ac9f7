#pragma once

#include <memory>
#include <string_view>

#include "base/units.hpp"
#include "base/workers.hpp"

namespace stallmap::data {

/// Bytes, and what keeps them alive.
struct Piece {
  std::string_view bytes{};
  std::shared_ptr<const void> memory{};
};

/// An open file, for a format that picks its own ranges.
class Ranges : base::Immovable {
 public:
  virtual ~Ranges() = default;
  [[nodiscard]] virtual base::Bytes size() const = 0;
  /// Reads only the pages of the range, or a chunk ahead too. The result is shorter if the file ends first, or
  /// if `stop` was set.
  virtual Piece piece(base::Bytes offset, base::Bytes count, bool ahead,
                      const base::Workers::StopFlag& stop) = 0;
};

}  // namespace stallmap::data
