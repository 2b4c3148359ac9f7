#include "stages/stage.hpp"

#include <cstring>
#include <numeric>

#include <gmock/gmock.h>

#include "stages/synthetic_sample.hpp"
#include "support/errors.hpp"

namespace stallmap::stages {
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
  EXPECT_EQ(stage_kind("image").tensor_size, 3 * kPlane * sizeof(float));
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
}

TEST(Stages, AnUnknownOneListsTheChoices) {
  EXPECT_THAT(test::usage_error([] { return stage_kind("imgae"); }),
              testing::HasSubstr("choose from image, image-fast"));
}

TEST(FastImageStage, IsCloseToThePlainOneAtEveryScale) {
  // The width, and the mean difference allowed in levels of 255. The larger ones are decoded at a half to an
  // eighth.
  for (const auto& [width, allowed] :
       {std::pair(1UL, 1.0), {37UL, 4.0}, {500UL, 1.5}, {1501UL, 1.5}, {3000UL, 1.5}}) {
    Image image;
    image.reshape(width, width * 3 / 4 + 1);
    for (std::size_t at = 0; at < 3 * image.width * image.height; ++at) {
      const std::size_t pixel = at / 3;
      const std::size_t y = pixel / width;
      const double across = static_cast<double>(pixel % width) / static_cast<double>(width);
      const double down = static_cast<double>(y) / static_cast<double>(width);
      image.pixels[at] = static_cast<std::uint8_t>(128 + 80 * std::sin(25 * across) * std::cos(20 * down) +
                                                   (at % 3 == 0 ? 40 * across : 0));
    }
    const std::string file = encode_jpeg(image, 95);
    const auto plain = stage_kind("image").make(width);
    const auto fast = stage_kind("image-fast").make(width);
    for (int sample = 0; sample < 6; ++sample) {
      const std::vector<float> one = tensor_of(*plain, file);
      const std::vector<float> other = tensor_of(*fast, file);
      const double sum = std::transform_reduce(one.begin(), one.end(), other.begin(), 0.0, std::plus<>(),
                                               [](float a, float b) { return std::abs(a - b); });
      EXPECT_LT(sum / (3 * kPlane) * 0.225 * 255, allowed) << width;
    }
  }
}

Flaw run_on(Stage& stage, const std::string& file, std::vector<float>& tensor) {
  return stage.run(std::as_bytes(std::span(file)), std::as_writable_bytes(std::span(tensor)));
}

TEST(ZstdStage, TakesSeveralFramesAndNamesWhatIsWrong) {
  const auto stage = stage_kind("zstd").make(0);
  const std::string frame = synthetic_zstd(1, 100'000);
  EXPECT_NEAR(static_cast<double>(frame.size()), 100'000, 15'000);
  std::vector<float> tensor(100);
  EXPECT_EQ(run_on(*stage, frame, tensor), Flaw::none);
  const base::Bytes size = stage->result_size();
  EXPECT_GT(size, 2 * frame.size());
  EXPECT_EQ(run_on(*stage, frame.substr(0, 5000), tensor), Flaw::cut_off);
  EXPECT_EQ(run_on(*stage, "plain text", tensor), Flaw::not_zstd);
  EXPECT_EQ(run_on(*stage, frame + frame, tensor), Flaw::none);
  EXPECT_EQ(stage->result_size(), 2 * size);
}

TEST(VolumeStage, CropsABoxAndNormalisesIt) {
  std::vector<float> values(std::size_t{20} * 20 * 20);
  std::iota(values.begin(), values.end(), 0.0F);
  const std::string cube(reinterpret_cast<const char*>(values.data()), 4 * values.size());
  const auto stage = stage_kind("volume").make(3);
  std::vector<float> tensor(512);
  ASSERT_EQ(run_on(*stage, cube, tensor), Flaw::none);
  EXPECT_NEAR(std::accumulate(tensor.begin(), tensor.end(), 0.0) / 512, 0, 1e-4);
  EXPECT_NEAR(std::inner_product(tensor.begin(), tensor.end(), tensor.begin(), 0.0) / 512, 1, 1e-3);
  EXPECT_NEAR((tensor[8] - tensor[0]) / (tensor[1] - tensor[0]), 20, 0.1);
  EXPECT_NEAR((tensor[64] - tensor[0]) / (tensor[1] - tensor[0]), 400, 2);
  const std::string array = synthetic_volume(0, 50'000);
  EXPECT_EQ(run_on(*stage, array, tensor), Flaw::none);
  EXPECT_NEAR(std::inner_product(tensor.begin(), tensor.end(), tensor.begin(), 0.0) / 512, 1, 1e-3);
  EXPECT_EQ(run_on(*stage, array.substr(0, 9000), tensor), Flaw::cut_off);
  EXPECT_EQ(run_on(*stage, "PK\x03\x04 deflated", tensor), Flaw::not_an_array);
}

TEST(CostStage, IsWorkSoAFasterPaceMeansMoreOfIt) {
  const auto cpu_for = [](double factor) {
    const auto stage =
        stage_kind("cost:20ms", {.agree_on_pace = [=](double pace) { return factor * pace; }}).make(0);
    std::vector<float> tensor(1);
    const base::Stopwatch watch;
    run_on(*stage, "x", tensor);
    return watch.cpu().count();
  };
  EXPECT_NEAR(cpu_for(1), 0.025, 0.017);
  EXPECT_GT(cpu_for(8), 0.08);
}

}  // namespace
}  // namespace stallmap::stages
