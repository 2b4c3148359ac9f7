#pragma once

#include <mpi.h>

#include <map>

#include "base/immovable.hpp"
#include "collectives/transport/element.hpp"

namespace stallmap::transport {

/// Elements and reductions in MPI's terms. MPI has no small floats, so those get operations of our own.
class MpiElements : base::Immovable {
 public:
  MpiElements();
  ~MpiElements();

  [[nodiscard]] static MPI_Datatype type(Element element);
  /// 16 bytes, for counts that would overflow an int.
  [[nodiscard]] MPI_Datatype block() const { return block_; }
  /// avg and mulsum are sums here. The caller scales.
  MPI_Op operation(Element element, Reduce reduce);

 private:
  MPI_Datatype block_ = MPI_DATATYPE_NULL;
  std::map<std::pair<Element, Reduce>, MPI_Op> own_;
};

/// into = from x multiplier / divisor. The two may be the same.
void scale(Element element, const std::byte* from, std::byte* into, std::size_t count, int multiplier,
           int divisor);

}  // namespace stallmap::transport
