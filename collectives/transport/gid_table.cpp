#include "collectives/transport/gid_table.hpp"

#include <fmt/format.h>

#include <arpa/inet.h>
#include <cstring>
#include <filesystem>
#include <tuple>

#include "base/files.hpp"
#include "collectives/transport/log_tap.hpp"

namespace stallmap::transport {

std::optional<int> site_number(const char* variable) {
  const std::string text = nccl_setting(variable);
  char* end = nullptr;
  const long number = std::strtol(text.c_str(), &end, 0);
  return end != text.c_str() && number >= 0 ? std::optional(static_cast<int>(number)) : std::nullopt;
}

std::optional<int> choose_gid(const VerbsPort& port, const std::string& root) {
  const std::filesystem::path folder =
      fmt::format("{}/sys/class/infiniband/{}/ports/{}/", root, port.device, port.port);
  const std::optional<int> sites = site_number("NCCL_IB_GID_INDEX");
  std::optional<std::tuple<bool, bool, bool, bool, int>> best;
  for (const std::string& name : base::names_in(folder / "gids")) {
    const std::string gid = base::read_kernel_file(folder / "gids" / name);
    if (gid.find_first_not_of("0:") == std::string::npos || gid == "fe80:0000:0000:0000:0000:0000:0000:0000")
      continue;
    const int index = std::stoi(name);
    in6_addr address{};
    ::inet_pton(AF_INET6, gid.c_str(), &address);
    const bool wanted = port.link_local != 0 ? gid.starts_with("fe80") &&
                                                   std::memcmp(&address.s6_addr[8], &port.link_local, 8) == 0
                                             : sites == index;
    const std::tuple rank(!wanted, gid.starts_with("fe80"),
                          base::read_kernel_file(folder / "gid_attrs/types" / name) != "RoCE v2",
                          !gid.starts_with("0000:0000:0000:0000:0000:ffff"), index);
    if (!best || rank < *best) best = rank;
  }
  return best ? std::optional(std::get<4>(*best)) : std::nullopt;
}

}  // namespace stallmap::transport
