#pragma once

#include <array>
#include <cstdint>
#include <cstdio>  // jpeglib.h needs FILE and size_t first
#include <string>
#include <string_view>

#include <jpeglib.h>

#include "base/immovable.hpp"

namespace stallmap::stages {

/// Takes the place of libjpeg's decoder of Huffman codes, in which most of a photograph's time goes. It has few
/// branches, and only counts the bits of the blocks that lie outside a crop. The coefficients are the same.
class HuffmanDecoder : base::Immovable {
 public:
  /// After jpeg_start_decompress(), for the calling thread and a file that is all in memory. Only the columns
  /// from `left` to before `right`, at full size, are wanted. It leaves any but a baseline file of one scan
  /// alone.
  void take_over(jpeg_decompress_struct& codec, std::size_t left, std::size_t right);

 private:
  static constexpr unsigned kLookAhead = 11;

  /// A code, with the bits of a number that follow it.
  struct Symbol {
    std::uint8_t bits = 0;   ///< of both; 0 where the code is longer than the look-ahead
    std::uint8_t steps = 0;  ///< along the block's 64 coefficients
    std::uint8_t code_bits = 0;
    std::uint8_t number_bits = 0;
  };
  /// One symbol or two, for counting.
  struct Stride {
    std::uint8_t bits = 0;
    std::uint8_t steps = 0;
  };
  struct Table {
    void build(const JHUFF_TBL& codes, bool of_ac);
    [[nodiscard]] Symbol find(std::uint64_t next) const;
    [[nodiscard]] Symbol find_long(std::uint64_t next) const;
    static Symbol symbol(unsigned length, unsigned value);

    const JHUFF_TBL* source = nullptr;

    std::array<Symbol, 1U << kLookAhead> symbols{};
    std::array<Stride, 1U << kLookAhead> strides{};
  };
  struct Bits;

  void decode(jpeg_decompress_struct& codec, JBLOCKROW* blocks);
  /// Copies the bytes up to the next marker, without their stuffing.
  void begin_segment();

  std::array<Table, NUM_HUFF_TBLS> dc_{};
  std::array<Table, NUM_HUFF_TBLS> ac_{};
  std::string_view rest_;
  std::string segment_;
  std::size_t segment_bits_ = 0;
  std::size_t at_ = 0;  ///< in bits
  std::array<unsigned, MAX_COMPS_IN_SCAN> last_dc_{};
  std::size_t unit_ = 0;  ///< the next group of blocks, which libjpeg calls an MCU
  std::size_t first_column_ = 0;
  std::size_t end_column_ = 0;
};

}  // namespace stallmap::stages
