#pragma once

#include "collectives/transport/element.hpp"
#include "world/mpi.hpp"

namespace stallmap::transport {

/// Tells the group the element and the reduction in MPI's terms. MPI has no small floats, so those get
/// operations of our own. avg and mulsum are sums here, and the caller scales.
void use_element(world::MpiGroup& group, Element element, Reduce reduce);

/// into = from x multiplier / divisor. The two may be the same.
void scale(Element element, const std::byte* from, std::byte* into, std::size_t count, int multiplier,
           int divisor);

}  // namespace stallmap::transport
