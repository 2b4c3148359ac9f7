#pragma once

#include "world/world.hpp"

namespace stallmap::test {

/// The job of an MPI suite. Its tests already run inside agree(). A JobError would end the job for all later
/// tests, so failures are tested in a program of their own. Prefer EXPECT to ASSERT before a collective call:
/// a rank that leaves a test early makes the others wait for the time-out.
world::World& job_world();

}  // namespace stallmap::test
