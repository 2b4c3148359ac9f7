#include <algorithm>
#include <array>
#include <cmath>
#include <csetjmp>
#include <cstdio>  // jpeglib.h needs FILE and size_t first
#include <cstdlib>
#include <stdexcept>

#include <jpeglib.h>

#include <jerror.h>  // after jpeglib.h, whose settings decide its numbering

#include "base/immovable.hpp"
#include "stages/huffman.hpp"
#include "stages/image.hpp"

// libjpeg reports errors by a call that must not return, and exceptions may not cross its C frames. So it
// jumps, and the functions that it jumps out of hold nothing that has a destructor.
namespace stallmap::stages {
namespace {

struct Escape {
  Escape() {
    jpeg_std_error(&errors);
    errors.error_exit = [](j_common_ptr codec) { leave(codec, Flaw::damaged); };
    // libjpeg would fill the rest of a cut-off file with grey. Its other warnings are common in real data sets,
    // and loaders ignore them.
    errors.emit_message = [](j_common_ptr codec, int level) {
      if (level < 0 && codec->err->msg_code == JWRN_JPEG_EOF) leave(codec, Flaw::cut_off);
    };
  }
  [[noreturn]] static void leave(j_common_ptr codec, Flaw flaw) {
    auto* escape = static_cast<Escape*>(codec->client_data);
    escape->flaw = flaw;
    std::longjmp(escape->point, 1);
  }

  jpeg_error_mgr errors{};
  std::jmp_buf point{};
  Flaw flaw = Flaw::none;
};

template <class Codec>
struct Guarded : base::Immovable {
  Guarded() {
    codec.err = &escape.errors;
    codec.client_data = &escape;
  }
  ~Guarded() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&codec)); }

  Escape escape;
  Codec codec{};
};

/// Adobe's programs, which write nearly all CMYK files, store the inks inverted.
void inks_to_rgb(const JSAMPLE* inks, bool inverted, std::size_t width, std::uint8_t* rgb) {
  const auto light = [&](JSAMPLE ink) { return inverted ? ink : 255 - ink; };
  for (std::size_t x = 0; x < width; ++x) {
    for (std::size_t channel = 0; channel < 3; ++channel) {
      rgb[3 * x + channel] =
          static_cast<std::uint8_t>(light(inks[4 * x + channel]) * light(inks[4 * x + 3]) / 255);
    }
  }
}

/// Whether the image is small enough to decode. `monitor` must outlive the decoding.
bool read_header(jpeg_decompress_struct& codec, jpeg_progress_mgr& monitor, std::span<const std::byte> file) {
  jpeg_create_decompress(&codec);
  // A few kilobytes of progressive scans can otherwise keep the decoder busy for minutes.
  monitor.progress_monitor = [](j_common_ptr common) {
    if (reinterpret_cast<j_decompress_ptr>(common)->input_scan_number > 500)
      Escape::leave(common, Flaw::damaged);
  };
  codec.progress = &monitor;
  jpeg_mem_src(&codec, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_read_header(&codec, TRUE);
  return std::size_t{codec.image_width} * codec.image_height <= kMostPixels;
}

bool has_inks(const jpeg_decompress_struct& codec) {
  return codec.jpeg_color_space == JCS_CMYK || codec.jpeg_color_space == JCS_YCCK;
}

void decompress_region(jpeg_decompress_struct& codec, const Region& wanted, std::size_t least_side,
                       Excerpt& excerpt) {
  // libjpeg-turbo has vector code for these scales only.
  while (codec.scale_denom < 8 &&
         std::min(wanted.width, wanted.height) >= 2.0 * codec.scale_denom * static_cast<double>(least_side))
    codec.scale_denom *= 2;
  codec.out_color_space = JCS_EXT_RGBX;
  codec.do_fancy_upsampling = FALSE;
  codec.dct_method = JDCT_IFAST;
  jpeg_start_decompress(&codec);
  const double scale = 1.0 / codec.scale_denom;
  const auto down = [&](double at) { return static_cast<JDIMENSION>(at * scale); };
  const auto up = [&](double at, JDIMENSION most) {
    return std::min(static_cast<JDIMENSION>(std::ceil(at * scale)), most);
  };
  JDIMENSION left = down(wanted.left);
  JDIMENSION width = up(wanted.left + wanted.width, codec.output_width) - left;
  const JDIMENSION top = down(wanted.top);
  const JDIMENSION bottom = up(wanted.top + wanted.height, codec.output_height);
  jpeg_crop_scanline(&codec, &left, &width);  // widens it to whole blocks
  thread_local const auto huffman = std::make_unique<HuffmanDecoder>();
  huffman->take_over(codec, std::size_t{left} * codec.scale_denom,
                     std::size_t{left + width} * codec.scale_denom);
  excerpt.width = width;
  excerpt.height = bottom - top;
  excerpt.pixels.resize(std::max(excerpt.pixels.size(), 4 * excerpt.width * excerpt.height));
  excerpt.region = {wanted.left * scale - left, wanted.top * scale - top, wanted.width * scale,
                    wanted.height * scale};
  if (top > 0) jpeg_skip_scanlines(&codec, top);
  while (codec.output_scanline < bottom) {
    JSAMPROW first = &excerpt.pixels[4 * excerpt.width * (codec.output_scanline - top)];
    std::array<JSAMPROW, 2> rows{first, first + 4 * excerpt.width};
    jpeg_read_scanlines(&codec, rows.data(), std::min(2U, bottom - codec.output_scanline));
  }
}

Flaw decompress(jpeg_decompress_struct& codec, std::span<const std::byte> file, Image& image) {
  jpeg_progress_mgr monitor{};
  if (!read_header(codec, monitor, file)) return Flaw::too_many_pixels;
  const bool inks = has_inks(codec);
  codec.out_color_space = inks ? JCS_CMYK : JCS_RGB;
  jpeg_start_decompress(&codec);
  image.reshape(codec.output_width, codec.output_height);
  JSAMPARRAY ink_row =
      codec.mem->alloc_sarray(reinterpret_cast<j_common_ptr>(&codec), JPOOL_IMAGE, 4 * codec.output_width, 1);
  while (codec.output_scanline < codec.output_height) {
    JSAMPROW row = image.row(codec.output_scanline);
    jpeg_read_scanlines(&codec, inks ? ink_row : &row, 1);
    if (inks) inks_to_rgb(*ink_row, codec.saw_Adobe_marker != FALSE, image.width, row);
  }
  return Flaw::none;
}

struct Encoded : base::Immovable {
  ~Encoded() { std::free(bytes); }
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
};

void compress(jpeg_compress_struct& codec, const Image& image, int quality, Encoded& encoded) {
  jpeg_create_compress(&codec);
  jpeg_mem_dest(&codec, &encoded.bytes, &encoded.size);
  codec.image_width = static_cast<JDIMENSION>(image.width);
  codec.image_height = static_cast<JDIMENSION>(image.height);
  codec.input_components = 3;
  codec.in_color_space = JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, quality, TRUE);
  jpeg_start_compress(&codec, TRUE);
  while (codec.next_scanline < codec.image_height) {
    auto* row = const_cast<JSAMPLE*>(image.row(codec.next_scanline));  // libjpeg only reads it
    jpeg_write_scanlines(&codec, &row, 1);
  }
  jpeg_finish_compress(&codec);
}

/// Whether `work` returned without a jump. The caller owns what `work` changes, since a jump leaves the
/// locals of the function that called setjmp indeterminate.
template <class Work>
[[gnu::noinline]] bool completes(Escape& escape, const Work& work) {
  if (setjmp(escape.point) != 0) return false;
  work();
  return true;
}

}  // namespace

Flaw decode_jpeg(std::span<const std::byte> file, Image& image) {
  Guarded<jpeg_decompress_struct> decoder;
  completes(decoder.escape, [&] { decoder.escape.flaw = decompress(decoder.codec, file, image); });
  return decoder.escape.flaw;
}

Flaw decode_jpeg_region(std::span<const std::byte> file,
                        const std::function<Region(std::size_t, std::size_t)>& choose, std::size_t least_side,
                        Excerpt& excerpt) {
  if (file.size() < 2 || file[0] != std::byte{0xff}) return Flaw::not_an_image;
  Guarded<jpeg_decompress_struct> decoder;
  jpeg_progress_mgr monitor{};
  completes(decoder.escape, [&] {
    jpeg_decompress_struct& codec = decoder.codec;
    if (!read_header(codec, monitor, file)) {
      decoder.escape.flaw = Flaw::too_many_pixels;
    } else if (has_inks(codec)) {
      decoder.escape.flaw = Flaw::not_an_image;
    } else {
      decompress_region(codec, choose(codec.image_width, codec.image_height), least_side, excerpt);
    }
  });
  return decoder.escape.flaw;
}

std::string encode_jpeg(const Image& image, int quality) {
  Encoded encoded;
  Guarded<jpeg_compress_struct> encoder;
  if (!completes(encoder.escape, [&] { compress(encoder.codec, image, quality, encoded); })) {
    throw std::runtime_error("libjpeg cannot encode an image");
  }
  return {reinterpret_cast<const char*>(encoded.bytes), encoded.size};
}

}  // namespace stallmap::stages
