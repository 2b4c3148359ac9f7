// trouble KIND RANK: a job in which that rank meets that trouble. Every rank prints how it ended.
#include <fmt/format.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "world/world.hpp"

namespace stallmap::world {
namespace {

using namespace std::chrono_literals;

void wait_for_ever(World& world, const char* what, WaitOn on) {
  world.wait(what, on, [] { return base::Poll{}; });
}

void meet(World& world, const std::string& trouble) {
  if (trouble == "error") throw base::MeasurementError("bad sector");
  if (trouble == "usage") throw base::UsageError("no such folder");
  if (trouble == "memory") throw std::bad_alloc();
  if (trouble == "hang") std::this_thread::sleep_for(1h);
  if (trouble == "stuck") wait_for_ever(world, "a read", WaitOn::this_rank);
  if (trouble.starts_with("signal")) {
    static_cast<void>(std::raise(std::stoi(trouble.substr(6))));
    wait_for_ever(world, "the signal", WaitOn::peers);
  }
}

base::ExitStatus run(const std::string& trouble, int victim) {
  World world(30s);
  auto status = base::ExitStatus::ok;
  std::string message = "fine";
  try {
    world.agree("starting", [] {});
    if (trouble == "hang" || trouble == "stuck") world.set_timeout(1s);
    world.agree("the outer step", [&] {
      world.agree("working", [&] {
        if (world.rank() == victim) meet(world, trouble);
        // Long enough to need a receiver, so that the others leave transfers behind.
        world.gather(std::string(1'000'000, 'x'));
      });
    });
  } catch (const JobError& error) {
    status = error.status();
    message = error.what();
  }
  fmt::print("rank {}{} ends with {}: {}\n", world.rank(), world.speaks() ? " speaks and" : "",
             static_cast<int>(status), message);
  static_cast<void>(std::fflush(stdout));
  return world.leave(status);
}

}  // namespace
}  // namespace stallmap::world

int main(int argc, char** argv) {
  try {
    return argc == 3 ? static_cast<int>(stallmap::world::run(argv[1], std::stoi(argv[2]))) : 99;
  } catch (const stallmap::base::Error& error) {
    static_cast<void>(std::puts(error.what()));
    return static_cast<int>(error.status());
  }
}
