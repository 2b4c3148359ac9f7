#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <thread>

#include "support/scoped_variable.hpp"
#include "support/temp_folder.hpp"
#include "world/machine.hpp"
#include "world/node_facts.hpp"

namespace stallmap::world {
namespace {

TEST(Machine, HasTheRealBindingUnderACachedTreeWithTwoKindsOfMemory) {
  const int cpu = inspect_machine().cpus.back();
  const test::ScopedVariable tree("HWLOC_SYNTHETIC", "pack:1 [numa] [numa] core:1024 pu:1");
  std::thread([&] {
    bind_this_thread({cpu});
    const Machine machine = inspect_machine();
    EXPECT_EQ(machine.cpus, std::vector{cpu});
    EXPECT_EQ(machine.binding.numa_node, 0);
  }).join();
}

std::string pci_device(int bus, const char* kind, const char* children = "") {
  return fmt::format(
      R"(<object type="PCIDev" pci_busid="0000:{:02x}:00.0" pci_type="{} [0000:0000] 00">{}</object>)", bus,
      kind, children);
}

/// Two sockets of one CPU. Place 2 is the machine itself.
std::string nearest_nic(std::size_t gpu_place, std::size_t nic_place) {
  const auto sets = [](int mask) {
    return fmt::format(R"(cpuset="0x{0}" complete_cpuset="0x{0}" nodeset="0x{0}" complete_nodeset="0x{0}")",
                       mask);
  };
  std::array<std::string, 3> inside;
  inside.at(gpu_place) += pci_device(1, "0302 [10de:2330]");
  inside.at(nic_place) +=
      pci_device(2, "0207 [15b3:1021]", R"(<object type="OSDev" name="mlx5_0" osdev_type="3"/>)");
  std::string sockets;
  for (const unsigned socket : {0U, 1U})
    sockets +=
        fmt::format(R"(<object type="Package" os_index="{0}" {1}><object type="NUMANode" os_index="{0}" {1}/>)"
                    R"(<object type="PU" os_index="{0}" {1}/>{2}</object>)",
                    socket, sets(1 << socket), inside.at(socket));
  const test::TempFolder folder;
  const std::string path = folder.write(
      "tree.xml",
      fmt::format(R"(<topology version="2.0"><object type="Machine" os_index="0" {}>{}{}</object></topology>)",
                  sets(3), sockets, inside[2]));
  const test::ScopedVariable tree("HWLOC_XMLFILE", path);
  std::map<std::string, std::string> facts;
  for (const record::FactRow& row : affinity_facts()) facts[row.name] = row.value;
  EXPECT_EQ(facts["gpus"], "1");
  return facts["nearest_nic 0000:01:00.0"];
}

TEST(Affinity, NamesASocketOnlyWhereTheFirmwareDoes) {
  EXPECT_EQ(nearest_nic(1, 1), "same socket");
  EXPECT_EQ(nearest_nic(0, 1), "other socket");
  EXPECT_EQ(nearest_nic(0, 2), "");
  EXPECT_EQ(nearest_nic(2, 0), "");
  EXPECT_EQ(nearest_nic(2, 2), "");
}

}  // namespace
}  // namespace stallmap::world
