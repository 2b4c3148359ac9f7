#pragma once

#include <cstdint>
#include <string>

#include "world/world.hpp"

// The file in which IOR and mdtest tell a later run how far each rank got before the stonewall.
namespace stallmap::bench {

/// Collective. Throws a UsageError if the file is there and is something else.
void check_stonewall_file(world::World& world, const std::string& path);
/// Collective.
void write_stonewall_file(world::World& world, const std::string& path, std::uint64_t count);
/// Collective. Throws a UsageError if it holds no count.
std::uint64_t read_stonewall_file(world::World& world, const std::string& path);

/// Not collective. Throws the UsageError that a run which writes or reads the file would meet.
void try_stonewall_file(const std::string& path, bool writes);

}  // namespace stallmap::bench
