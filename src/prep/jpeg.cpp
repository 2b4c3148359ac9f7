#include <csetjmp>
#include <cstdio>  // jpeglib.h needs FILE and size_t first
#include <cstdlib>
#include <stdexcept>

#include <jpeglib.h>

#include <jerror.h>  // after jpeglib.h, whose settings decide its numbering

#include "core/immovable.hpp"
#include "prep/image.hpp"

// libjpeg reports errors by a call that must not return, and exceptions may not cross its C frames. So it
// jumps, and the functions that it jumps out of hold nothing that has a destructor.
namespace stallmap::prep {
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
struct Guarded : core::Immovable {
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

Flaw decompress(jpeg_decompress_struct& codec, std::span<const std::byte> file, Image& image) {
  jpeg_create_decompress(&codec);
  // A few kilobytes of progressive scans can otherwise keep the decoder busy for minutes.
  jpeg_progress_mgr monitor{};
  monitor.progress_monitor = [](j_common_ptr common) {
    if (reinterpret_cast<j_decompress_ptr>(common)->input_scan_number > 500)
      Escape::leave(common, Flaw::damaged);
  };
  codec.progress = &monitor;
  jpeg_mem_src(&codec, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_read_header(&codec, TRUE);
  if (std::size_t{codec.image_width} * codec.image_height > kMostPixels) return Flaw::too_many_pixels;
  const bool inks = codec.jpeg_color_space == JCS_CMYK || codec.jpeg_color_space == JCS_YCCK;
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

struct Encoded : core::Immovable {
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

std::string encode_jpeg(const Image& image, int quality) {
  Encoded encoded;
  Guarded<jpeg_compress_struct> encoder;
  if (!completes(encoder.escape, [&] { compress(encoder.codec, image, quality, encoded); })) {
    throw std::runtime_error("libjpeg cannot encode an image");
  }
  return {reinterpret_cast<const char*>(encoded.bytes), encoded.size};
}

}  // namespace stallmap::prep
