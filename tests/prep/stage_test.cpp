#include "prep/stage.hpp"

#include <gmock/gmock.h>

#include "support/errors.hpp"

namespace stallmap::prep {
namespace {

constexpr std::size_t kPlane = std::size_t{224} * 224;

/// Red grows from left to right; green is full and blue is absent.
std::string ramp() {
  Image image;
  image.reshape(256, 200);
  for (std::size_t pixel = 0; pixel < image.width * image.height; ++pixel) {
    image.pixels[3 * pixel] = static_cast<std::uint8_t>(pixel % 256);
    image.pixels[3 * pixel + 1] = 255;
  }
  return encode_jpeg(image, 98);
}

std::vector<float> tensor_of(Stage& stage, const std::string& file) {
  std::vector<float> tensor(3 * kPlane, NAN);
  EXPECT_EQ(stage.run(std::as_bytes(std::span(file)), std::as_writable_bytes(std::span(tensor))), Flaw::none);
  return tensor;
}

TEST(ImageStage, FillsTheTensorAndFlipsHalfTheTime) {
  EXPECT_EQ(stage_kind("image").tensor_size(1), 3 * kPlane * sizeof(float));
  const auto stage = stage_kind("image").make(1);
  const std::string file = ramp();
  int flipped = 0;
  for (int sample = 0; sample < 100; ++sample) {
    const std::vector<float> tensor = tensor_of(*stage, file);
    flipped += tensor[0] > tensor[223] ? 1 : 0;
    EXPECT_NEAR(tensor[kPlane], 2.429, 0.1);
    EXPECT_NEAR(tensor.back(), -1.804, 0.1);
  }
  EXPECT_NEAR(flipped, 50, 20);
}

TEST(ImageStage, DependsOnlyOnItsSeed) {
  const auto first_tensor = [](std::uint64_t seed) {
    return tensor_of(*stage_kind("image").make(seed), ramp());
  };
  EXPECT_TRUE(first_tensor(1) == first_tensor(1));
  EXPECT_FALSE(first_tensor(1) == first_tensor(2));
}

TEST(NoneStage, CropsOrPads) {
  const auto batched = [](const std::string& file) {
    std::string tensor(4, '?');
    stage_kind("none").make(0)->run(std::as_bytes(std::span(file)), std::as_writable_bytes(std::span(tensor)));
    return tensor;
  };
  EXPECT_EQ(batched("abcdef"), "abcd");
  EXPECT_EQ(batched("ab"), std::string("ab\0\0", 4));
  EXPECT_EQ(stage_kind("none").tensor_size(100), 128);
}

TEST(Stages, AnUnknownOneListsTheChoices) {
  EXPECT_THAT(test::usage_error([] { return stage_kind("imgae"); }),
              testing::HasSubstr("choose from image, none"));
}

}  // namespace
}  // namespace stallmap::prep
