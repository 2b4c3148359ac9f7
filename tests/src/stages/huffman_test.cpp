#include "stages/huffman.hpp"

#include <gmock/gmock.h>

#include "base/noise.hpp"

namespace stallmap::stages {
namespace {

constexpr JDIMENSION kAcross = 203;
constexpr JDIMENSION kDown = 77;

struct Style {
  int quality = 90;
  int across = 1;
  int down = 1;
  unsigned restart = 0;
  bool own_codes = false;
  bool grey = false;
};

std::string written(const Style& style) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct codec{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&codec);
  std::string file(1 << 20, '\0');
  auto* start = reinterpret_cast<unsigned char*>(file.data());
  unsigned long size = file.size();
  jpeg_mem_dest(&codec, &start, &size);
  codec.image_width = kAcross;
  codec.image_height = kDown;
  codec.input_components = style.grey ? 1 : 3;
  codec.in_color_space = style.grey ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, style.quality, TRUE);
  codec.comp_info[0].h_samp_factor = style.across;
  codec.comp_info[0].v_samp_factor = style.down;
  codec.restart_interval = style.restart;
  codec.optimize_coding = style.own_codes ? TRUE : FALSE;
  jpeg_start_compress(&codec, TRUE);
  base::Noise noise(1);
  for (std::vector<JSAMPLE> row(std::size_t{3} * kAcross); codec.next_scanline < kDown;) {
    // From flat to all noise, so that blocks are empty, sparse and full.
    for (std::size_t at = 0; at < row.size(); ++at)
      row[at] = static_cast<JSAMPLE>(noise() % (1 + at * at / 150));
    JSAMPROW rows = row.data();
    jpeg_write_scanlines(&codec, &rows, 1);
  }
  jpeg_finish_compress(&codec);
  jpeg_destroy_compress(&codec);
  return file.substr(0, size);
}

/// The pixels of a crop, and whether the file was found to end early.
std::pair<std::vector<JSAMPLE>, bool> cropped(const std::string& file, JDIMENSION left, HuffmanDecoder* ours) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct codec{.err = jpeg_std_error(&errors)};
  errors.output_message = [](j_common_ptr) {};
  jpeg_create_decompress(&codec);
  jpeg_mem_src(&codec, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_read_header(&codec, TRUE);
  codec.do_fancy_upsampling = FALSE;
  jpeg_start_decompress(&codec);
  JDIMENSION width = 60;
  jpeg_crop_scanline(&codec, &left, &width);
  if (ours != nullptr) ours->take_over(codec, left, left + width);
  jpeg_skip_scanlines(&codec, 34);
  const std::size_t line = std::size_t{3} * width;
  std::vector<JSAMPLE> pixels(line * kDown);
  while (codec.output_scanline < kDown) {
    JSAMPROW row = &pixels[line * codec.output_scanline];
    jpeg_read_scanlines(&codec, &row, 1);
  }
  jpeg_destroy_decompress(&codec);
  return {pixels, errors.num_warnings > 0};
}

TEST(HuffmanDecoder, GivesLibjpegsPixelsForEveryKindOfBaselineFile) {
  const auto decoder = std::make_unique<HuffmanDecoder>();
  for (const Style& style : {Style{},
                             {100},
                             {20, 2, 2},
                             {95, 2, 1, 3},
                             {100, 2, 2, 1, true},
                             {98, 1, 2, 0, true},
                             {90, 2, 2, 7, false, true}}) {
    const std::string file = written(style);
    for (const JDIMENSION left : {0U, 41U, 143U})
      EXPECT_TRUE(cropped(file, left, decoder.get()) == cropped(file, left, nullptr))
          << style.quality << " " << left;
    EXPECT_FALSE(cropped(file, 0, decoder.get()).second);
    EXPECT_TRUE(cropped(file.substr(0, file.size() * 3 / 4), 0, decoder.get()).second) << "it was cut off";
  }
}

}  // namespace
}  // namespace stallmap::stages
