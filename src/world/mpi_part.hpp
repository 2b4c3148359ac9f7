#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "world/launcher.hpp"

namespace stallmap::world {

/// The parts to try in turn, of those that were `built`: "openmpi" and "mpich". Throws a UsageError if the
/// environment asks for another. Several tasks get only one, since a node that fell back on another MPI would
/// never meet the rest.
std::vector<std::string> choose_mpi_parts(const Launch::Lookup& variable, std::vector<std::string> built);

/// Loads the part. False where there is none to load and this is the job's only rank, which then runs without
/// MPI until it calls mpi(). Where there are others, it throws as mpi() does.
bool uses_mpi();

/// The MPI library's version, and the paths of it and its part. Loads the part, as mpi() does.
record::Attributes describe_mpi();

}  // namespace stallmap::world
