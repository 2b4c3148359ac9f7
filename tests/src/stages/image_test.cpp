#include "stages/image.hpp"

#include <gmock/gmock.h>
#include <png.h>

#include <cstdio>  // jpeglib.h needs FILE and size_t first

#include <jpeglib.h>

#include "stages/synthetic_sample.hpp"

namespace stallmap::stages {
namespace {

constexpr std::size_t kWidth = 67;
constexpr std::size_t kHeight = 45;

/// Smooth, so that JPEG changes it little, and different in each channel.
std::uint8_t shade(std::size_t x, std::size_t y, std::size_t channel) {
  return static_cast<std::uint8_t>(channel == 0 ? 40 + 2 * x : (channel == 1 ? 30 + 3 * y : 220 - x - y));
}

template <class Shade>
std::vector<std::uint8_t> paint(std::size_t channels, const Shade& shade_at) {
  std::vector<std::uint8_t> pixels(kWidth * kHeight * channels);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] = static_cast<std::uint8_t>(shade_at(i / channels % kWidth, i / channels / kWidth, i % channels));
  }
  return pixels;
}

/// `adjust` changes libjpeg's default settings.
std::string make_jpeg(std::vector<std::uint8_t> pixels, J_COLOR_SPACE space,
                      void (*adjust)(j_compress_ptr) = nullptr) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct codec{};
  codec.err = jpeg_std_error(&errors);
  jpeg_create_compress(&codec);
  std::string file(100'000, '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(file.data());
  unsigned long size = file.size();
  jpeg_mem_dest(&codec, &bytes, &size);
  codec.image_width = kWidth;
  codec.image_height = kHeight;
  codec.input_components = static_cast<int>(pixels.size() / kWidth / kHeight);
  codec.in_color_space = space;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, 98, TRUE);
  if (adjust != nullptr) adjust(&codec);
  jpeg_start_compress(&codec, TRUE);
  for (std::size_t y = 0; y < kHeight; ++y) {
    JSAMPROW row = &pixels[y * pixels.size() / kHeight];
    jpeg_write_scanlines(&codec, &row, 1);
  }
  jpeg_finish_compress(&codec);
  jpeg_destroy_compress(&codec);
  return file.substr(0, size);
}

std::string make_png(const std::vector<std::uint8_t>& pixels, png_uint_32 format) {
  png_image header{};
  header.version = PNG_IMAGE_VERSION;
  header.width = kWidth;
  header.height = kHeight;
  header.format = format;
  std::string file(100'000, '\0');
  png_alloc_size_t size = file.size();
  EXPECT_NE(png_image_write_to_memory(&header, file.data(), &size, 0, pixels.data(), 0, nullptr), 0);
  return file.substr(0, size);
}

Flaw flaw_of(const std::string& file) {
  Image image;
  return decode(std::as_bytes(std::span(file)), image);
}

void expect_decodes_to(const std::string& file, const std::vector<std::uint8_t>& rgb, int tolerance) {
  Image image;
  ASSERT_EQ(decode(std::as_bytes(std::span(file)), image), Flaw::none);
  ASSERT_EQ(image.width, kWidth);
  ASSERT_EQ(image.height, kHeight);
  int worst = 0;
  for (std::size_t i = 0; i < rgb.size(); ++i) worst = std::max(worst, std::abs(image.pixels[i] - rgb[i]));
  EXPECT_LE(worst, tolerance);
}

std::uint8_t grey(std::size_t x, std::size_t y, std::size_t /*channel*/) {
  return shade(x, y, 2);
}

TEST(Decode, BaselineAndProgressiveJpeg) {
  const auto rgb = paint(3, shade);
  expect_decodes_to(encode_jpeg({kWidth, kHeight, rgb}, 98), rgb, 6);
  expect_decodes_to(make_jpeg(rgb, JCS_RGB, jpeg_simple_progression), rgb, 6);
}

TEST(Decode, GreyscaleBecomesRgb) {
  expect_decodes_to(make_jpeg(paint(1, grey), JCS_GRAYSCALE), paint(3, grey), 2);
  expect_decodes_to(make_png(paint(1, grey), PNG_FORMAT_GRAY), paint(3, grey), 0);
}

TEST(Decode, CmykBecomesRgb) {
  const auto inverted = [](auto x, auto y, auto ink) { return ink == 3 ? 204 : shade(x, y, ink); };
  const auto plain = [&](auto x, auto y, auto ink) { return 255 - inverted(x, y, ink); };
  const auto rgb = paint(3, [](auto x, auto y, auto channel) { return shade(x, y, channel) * 4 / 5; });
  expect_decodes_to(make_jpeg(paint(4, inverted), JCS_CMYK), rgb, 3);
  expect_decodes_to(make_jpeg(paint(4, inverted), JCS_CMYK,
                              [](j_compress_ptr codec) { jpeg_set_colorspace(codec, JCS_YCCK); }),
                    rgb, 6);
  expect_decodes_to(
      make_jpeg(paint(4, plain), JCS_CMYK, [](j_compress_ptr codec) { codec->write_Adobe_marker = FALSE; }),
      rgb, 3);
}

TEST(Decode, PngIsExact) {
  const auto opaque = [](auto x, auto y, auto channel) { return channel == 3 ? 255 : shade(x, y, channel); };
  expect_decodes_to(make_png(paint(3, shade), PNG_FORMAT_RGB), paint(3, shade), 0);
  expect_decodes_to(make_png(paint(4, opaque), PNG_FORMAT_RGBA), paint(3, shade), 0);
}

TEST(Decode, BytesAfterTheImageAreIgnored) {
  expect_decodes_to(make_jpeg(paint(3, shade), JCS_RGB) + "a camera's trailer", paint(3, shade), 6);
}

TEST(Decode, AFileCutAnywhereInItsImageIsCutOff) {
  const auto rgb = paint(3, shade);
  for (const std::string& file : {make_jpeg(rgb, JCS_RGB), make_jpeg(rgb, JCS_RGB, jpeg_simple_progression),
                                  make_png(rgb, PNG_FORMAT_RGB)}) {
    for (std::size_t kept = 8; kept + 24 < file.size(); ++kept) {
      ASSERT_EQ(name_of(flaw_of(file.substr(0, kept))), "cut off") << kept << " of " << file.size();
    }
  }
}

TEST(Decode, OtherFilesAreNotImages) {
  for (const char* file : {"", "\xff", "<html>404</html>", "GIF89a"})
    EXPECT_EQ(flaw_of(file), Flaw::not_an_image);
}

TEST(Decode, ABadHeaderIsDamage) {
  std::string jpeg = make_jpeg(paint(3, shade), JCS_RGB);
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, 4, '\0');
  EXPECT_EQ(flaw_of(jpeg), Flaw::damaged);
  std::string png = make_png(paint(3, shade), PNG_FORMAT_RGB);
  ++png[18];
  EXPECT_EQ(flaw_of(png), Flaw::damaged);
}

TEST(Decode, AHugeSizeIsRefusedBeforeMemoryIsTaken) {
  std::string jpeg = make_jpeg(paint(3, shade), JCS_RGB);
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, 4, '\xf0');
  Image image;
  EXPECT_EQ(decode(std::as_bytes(std::span(jpeg)), image), Flaw::too_many_pixels);
  EXPECT_TRUE(image.pixels.empty());
}

TEST(SyntheticPhoto, IsLikeAnImageNetFile) {
  for (const std::uint64_t seed : {0UL, 1UL, 99UL}) {
    const std::string photo = synthetic_photo(seed);
    EXPECT_NEAR(static_cast<double>(photo.size()), kSyntheticPhotoSize, 0.03 * kSyntheticPhotoSize);
    Image image;
    EXPECT_EQ(decode(std::as_bytes(std::span(photo)), image), Flaw::none);
    EXPECT_EQ(image.width, 500);
    EXPECT_EQ(image.height, 375);
  }
  EXPECT_TRUE(synthetic_photo(1) == synthetic_photo(1));
  EXPECT_FALSE(synthetic_photo(1) == synthetic_photo(2));
}

}  // namespace
}  // namespace stallmap::stages
