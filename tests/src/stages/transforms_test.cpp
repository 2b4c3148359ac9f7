#include "stages/transforms.hpp"

#include <gmock/gmock.h>

namespace stallmap::stages {
namespace {

using testing::FieldsAre;

Image noise(std::size_t width, std::size_t height) {
  std::minstd_rand random(static_cast<unsigned>(width));
  Image image;
  image.reshape(width, height);
  for (std::uint8_t& value : image.pixels) value = static_cast<std::uint8_t>(random() >> 8U);
  return image;
}

/// The definition, in floating point and in one pass: a tent over the pixel centres of the box.
double resampled(const Image& image, const Box& box, std::size_t side, std::size_t out_x, std::size_t out_y,
                 std::size_t channel) {
  const auto tent = [&](std::size_t in, std::size_t out, std::size_t length) {
    const double scale = static_cast<double>(length) / static_cast<double>(side);
    const double distance = std::abs(static_cast<double>(in) + 0.5 - (static_cast<double>(out) + 0.5) * scale);
    return std::max(0.0, 1 - distance / std::max(scale, 1.0));
  };
  double sum = 0;
  double weights = 0;
  for (std::size_t y = 0; y < box.height; ++y) {
    const double down = tent(y, out_y, box.height);
    for (std::size_t x = 0; down > 0 && x < box.width; ++x) {
      const double weight = down * tent(x, out_x, box.width);
      sum += weight * image.row(box.top + y)[3 * (box.left + x) + channel];
      weights += weight;
    }
  }
  return sum / weights;
}

TEST(Resize, MatchesTheDefinitionWhenShrinkingAndGrowing) {
  constexpr std::size_t kSide = 12;
  const Image source = noise(90, 70);
  Resizer resizer;
  Image result;
  for (const Box& box :
       {Box{0, 0, 90, 70}, Box{7, 9, 31, 5}, Box{89, 69, 1, 1}, Box{3, 4, 12, 12}, Box{1, 1, 24, 36}}) {
    resizer.resize(source, box, kSide, result);
    double worst = 0;
    for (std::size_t i = 0; i < 3 * kSide * kSide; ++i) {
      const double expected = resampled(source, box, kSide, i / 3 % kSide, i / 3 / kSide, i % 3);
      worst = std::max(worst, std::abs(result.pixels.at(i) - expected));
    }
    EXPECT_LE(worst, 1.001) << "each of two passes rounds; box " << box.width << " x " << box.height;
  }
}

TEST(RandomCrop, CoversTheUsualAreasAndShapes) {
  std::mt19937_64 random(1);
  double smallest = 1;
  double largest = 0;
  for (int draw = 0; draw < 2000; ++draw) {
    const Box box = random_crop(500, 375, random);
    ASSERT_LE(box.left + box.width, 500);
    ASSERT_LE(box.top + box.height, 375);
    ASSERT_NEAR(std::log(static_cast<double>(box.width) / static_cast<double>(box.height)), 0, std::log(1.35));
    const double area = static_cast<double>(box.width * box.height) / (500 * 375);
    smallest = std::min(smallest, area);
    largest = std::max(largest, area);
  }
  EXPECT_NEAR(smallest, 0.08, 0.01);
  EXPECT_GT(largest, 0.9);
}

TEST(RandomCrop, TakesTheCentreOfAnExtremeShape) {
  std::mt19937_64 random(1);
  EXPECT_THAT(random_crop(3000, 3, random), FieldsAre(1498, 0, 4, 3));
  EXPECT_THAT(random_crop(1, 3001, random), FieldsAre(0, 1500, 1, 1));
  EXPECT_THAT(random_crop(1, 1, random), FieldsAre(0, 0, 1, 1));
}

TEST(Normalise, WritesPlanesAndCanMirrorThem) {
  const Image image{2, 1, {0, 0, 255, 255, 255, 0}};
  std::vector<float> planes(6);
  normalise(image, false, planes);
  EXPECT_THAT(planes, testing::Pointwise(testing::FloatNear(1e-3F),
                                         {-2.118F, 2.249F, -2.036F, 2.429F, 2.640F, -1.804F}));
  normalise(image, true, planes);
  EXPECT_THAT(planes, testing::Pointwise(testing::FloatNear(1e-3F),
                                         {2.249F, -2.118F, 2.429F, -2.036F, -1.804F, 2.640F}));
}

}  // namespace
}  // namespace stallmap::stages
