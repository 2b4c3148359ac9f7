#include "device/locality.hpp"

#include <gtest/gtest.h>

#include <filesystem>

#include "device/copy_pattern.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::device {
namespace {

TEST(Locality, ReadsTheBridgesAboveAGpu) {
  const test::TempFolder root;
  const std::string gpu = "sys/devices/pci0000:15/0000:15:01.0/0000:16:00.0";
  root.write(gpu + "/numa_node", "1\n");
  std::filesystem::create_directories(root / "sys/bus/pci/devices");
  std::filesystem::create_directory_symlink(root / gpu, root / "sys/bus/pci/devices/0000:16:00.0");

  const PciPlace place = pci_place("0000:16:00.0", root.path());
  EXPECT_EQ(place.bridges, "pci0000:15/0000:15:01.0");
  EXPECT_EQ(place.numa_node, 1);
  EXPECT_EQ(pci_place("0000:17:00.0", root.path()).bridges, "");
  EXPECT_EQ(pci_place("0000:17:00.0", root.path()).numa_node, -1);
}

TEST(Locality, SaysWhereMemoryIsAndNotWhereItWasWanted) {
  EXPECT_NE(allocate_near(base::kMiB, 1000).numa_node, 1000);
}

TEST(CopyPattern, ShowsAFlippedBitAShiftAndAnotherSource) {
  const HostMemory memory = allocate_near(4096, 0);
  std::byte* const bytes = memory.region.start.get();
  fill_pattern(bytes, 4096, 7);
  EXPECT_EQ(count_wrong_words(bytes, 4096, 7), 0);
  EXPECT_EQ(count_wrong_words(bytes, 4096, 8), 512);
  EXPECT_EQ(count_wrong_words(bytes + 16, 64, 7), 8);
  bytes[4095] ^= std::byte{1};
  EXPECT_EQ(count_wrong_words(bytes, 4096, 7), 1);
}

}  // namespace
}  // namespace stallmap::device
