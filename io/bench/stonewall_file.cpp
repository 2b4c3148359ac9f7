#include "io/bench/stonewall_file.hpp"

#include "base/error.hpp"
#include "base/output_file.hpp"
#include "base/text.hpp"

namespace stallmap::bench {
namespace {

/// Empty if it holds none.
std::string count_in(const std::string& path) {
  const std::string text(base::trim(base::read_start(path, 64).value_or("")));
  return text.size() <= 18 && text.find_first_not_of("0123456789") == std::string::npos ? text : "";
}

base::OutputFile open_to_write(const std::string& path) {
  if (count_in(path).empty() && !base::read_start(path, 1).value_or("").empty())
    throw base::UsageError(path + " is not a stonewall status file, so it is not replaced; give another name");
  return {path, base::OutputFile::IfItExists::replace, "the stonewall status file"};
}

[[noreturn]] void refuse_to_read(const std::string& path) {
  throw base::UsageError("there is no count in the stonewall status file " + path +
                         "; the run that writes makes it");
}

}  // namespace

void try_stonewall_file(const std::string& path, bool writes) {
  if (writes) {
    open_to_write(path);
  } else if (count_in(path).empty()) {
    refuse_to_read(path);
  }
}

void check_stonewall_file(world::World& world, const std::string& path) {
  world.on_root([&] { return open_to_write(path).path(); });
}

void write_stonewall_file(world::World& world, const std::string& path, std::uint64_t count) {
  world.on_root([&] { return open_to_write(path).write(std::to_string(count)), std::string(); });
}

std::uint64_t read_stonewall_file(world::World& world, const std::string& path) {
  const std::string count = world.on_root([&] { return count_in(path); });
  if (count.empty()) refuse_to_read(path);
  return std::stoull(count);
}

}  // namespace stallmap::bench
