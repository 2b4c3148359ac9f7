#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Faults are planted in STALLMAP_SIM_FAULTS, separated by spaces: NAME[=VALUE][@HOST[:GPU[:PEER]]].
// A part that is left out, or is *, matches all. GPU and PEER count the node's GPUs, visible or not.
// For example: "slow=0.5@gpu2:1 no_peer@*:0:3". faults.cpp lists the names.
namespace stallmap::simulated {

inline constexpr int kAny = -1;

struct Fault {
  std::string name;
  double value = 0;
  std::string host = "*";
  int gpu = kAny;
  int peer = kAny;
};

/// Throws std::invalid_argument for a name or a number that is not understood.
std::vector<Fault> parse_faults(std::string_view text);

/// The value of the fault, if it is planted on this host. Ends the process if the variable is malformed, so
/// that a typing error cannot pass for a healthy GPU.
std::optional<double> planted(std::string_view name, int gpu = kAny, int peer = kAny);

/// Counts one operation. True once as many have gone unharmed as the fault's value says.
bool strikes(std::string_view name, int gpu, int peer = kAny);

/// Flips a bit near the middle that is the top of the exponent in fp64, fp32 and bf16 alike.
void flip_bit(void* data, std::size_t size);

const std::string& host_name();

}  // namespace stallmap::simulated
