#pragma once

#include <nccl.h>

#include "simulated/nccl/mesh.hpp"

// How the ranks of a new communicator find each other.
namespace stallmap::simulated::nccl {

int version();

/// Starts a thread that takes every rank's address and hands the list back. The id serves one communicator.
ncclUniqueId start_root();

/// This process on the GPU, as yet without an address.
Member own_member(int gpu);

/// Fills in the mesh, whose rank is set.
void join(Mesh& mesh, const ncclUniqueId& id, int ranks, Member own);

/// Collective over the parent. Fills in the child, unless the colour is NCCL_SPLIT_NOCOLOR.
void split(Mesh& parent, int colour, int key, Mesh& child);

}  // namespace stallmap::simulated::nccl
