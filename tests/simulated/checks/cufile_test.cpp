#include <cufile.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "simulated/checks/bench.hpp"

namespace stallmap::simulated {
namespace {

/// It holds the floats 1 to 4.
CUfileHandle_t new_file() {
  const std::vector<float> values{1, 2, 3, 4};
  CUfileDescr_t description{};
  description.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD;
  description.handle.fd = ::memfd_create("data", 0);
  EXPECT_EQ(::write(description.handle.fd, values.data(), 16), 16);
  CUfileHandle_t handle = nullptr;
  EXPECT_EQ(cuFileDriverOpen().err, CU_FILE_SUCCESS);
  EXPECT_EQ(cuFileHandleRegister(&handle, &description).err, CU_FILE_SUCCESS);
  return handle;
}

TEST(Cufile, ReadsToTheEndOfTheFileAtBothOffsets) {
  float* memory = on_device_with({0, 0, 0, 0});
  EXPECT_EQ(cuFileBufRegister(memory, 16, 0).err, CU_FILE_SUCCESS);
  EXPECT_EQ(cuFileRead(new_file(), memory, 12, 8, 4), 8);
  EXPECT_THAT(fetch(memory, 4), testing::ElementsAre(0, 3, 4, 0));
  EXPECT_EQ(cuFileBufDeregister(memory).err, CU_FILE_SUCCESS);
  EXPECT_EQ(cuFileDriverClose().err, CU_FILE_SUCCESS);
}

TEST(Cufile, RefusesMisuse) {
  CUfileHandle_t file = new_file();
  float* memory = on_device();
  EXPECT_EQ(cuFileBufRegister(memory, 2 * kSize, 0).err, CU_FILE_CUDA_POINTER_RANGE_ERROR);
  EXPECT_EQ(cuFileBufDeregister(memory).err, CU_FILE_MEMORY_NOT_REGISTERED);
  EXPECT_EQ(cuFileBufRegister(memory, 8, 0).err, CU_FILE_SUCCESS);
  EXPECT_EQ(cuFileRead(file, memory, 16, 0, 0), -CU_FILE_INVALID_MAPPING_RANGE);
  cuFileHandleDeregister(file);
  EXPECT_EQ(cuFileRead(file, memory, 4, 0, 0), -CU_FILE_HANDLE_NOT_REGISTERED);
}

TEST(Cufile, WithoutGpuDirectAReadSucceedsSlowly) {
  plant("no_gds");
  CUfileDescr_t description{};
  description.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD;
  description.handle.fd = ::open("/proc/self/exe", O_RDONLY | O_DIRECT);
  if (description.handle.fd < 0) GTEST_SKIP() << "the file system has no direct I/O";
  CUfileHandle_t file = nullptr;
  float* memory = on_device();
  EXPECT_EQ(cuFileHandleRegister(&file, &description).err, CU_FILE_SUCCESS);
  EXPECT_EQ(cuFileBufRegister(memory, kSize, 0).err, CU_FILE_SUCCESS);
  const Time start = Clock::now();
  EXPECT_GT(cuFileRead(file, memory, kSize, 0, 0), 0);
  EXPECT_GE(std::chrono::duration<double>(Clock::now() - start).count(), kSize / (kStagedShare * kPcieRate));
}

TEST(Cufile, ABitFlips) {
  plant("flip_cufile");
  float* memory = on_device();
  EXPECT_EQ(cuFileRead(new_file(), memory, 16, 0, 0), 16);
  EXPECT_THAT(fetch(memory, 4), testing::ElementsAre(1, 2, 3, testing::Ne(4)));
}

}  // namespace
}  // namespace stallmap::simulated
