#include "stages/huffman.hpp"

#include <algorithm>
#include <cstring>

#include <jerror.h>  // after jpeglib.h, whose settings decide its numbering
#include <span>

#include "base/units.hpp"
#include "stages/for_each_cpu.hpp"

// The loops index their tables by so many bits as the tables have.
// NOLINTBEGIN(cppcoreguidelines-pro-bounds-constant-array-index)
namespace stallmap::stages {
namespace {

constexpr unsigned kEndOfBlock = 64;
constexpr unsigned kLongestCode = 16;
/// More than the blocks of one unit can take, so that reading need not look for the end.
constexpr std::size_t kPadding = 4096;

/// How libjpeg's jpeg_entropy_decoder has begun in every release. Not all installations have its header.
struct EntropyCalls {
  void (*start_pass)(j_decompress_ptr);
  boolean (*decode_mcu)(j_decompress_ptr, JBLOCKROW*);
};

/// Each coefficient's place in its block. Steps beyond the end lead to the last.
constexpr auto kZigzag = [] {
  std::array<std::uint8_t, std::size_t{2} * kEndOfBlock> places{};
  places.fill(DCTSIZE2 - 1);
  for (int diagonal = 0, next = 0; diagonal < 2 * DCTSIZE - 1; ++diagonal) {
    for (int step = 0; step <= diagonal; ++step) {
      const int row = diagonal % 2 == 1 ? step : diagonal - step;
      if (row < DCTSIZE && diagonal - row < DCTSIZE)
        places[static_cast<std::size_t>(next++)] = static_cast<std::uint8_t>(row * DCTSIZE + diagonal - row);
    }
  }
  return places;
}();

}  // namespace

struct HuffmanDecoder::Bits {
  Bits(const char* start, std::size_t at) : byte(start + at / 8) {
    fill();
    drop(at % 8);
  }
  /// To 56 bits or more.
  void fill() {
    std::uint64_t word = 0;
    std::memcpy(&word, byte, sizeof word);
    next |= __builtin_bswap64(word) >> held;
    byte += (63 - held) / 8;
    held |= 56U;
  }
  void drop(unsigned bits) {
    next <<= bits;
    held -= bits;
  }
  /// One that begins with a 0 is negative.
  unsigned take_number(Symbol symbol) {
    const std::uint64_t number = next << symbol.code_bits;
    const auto offset = static_cast<unsigned>((number >> 63U) - 1) & ((1U << symbol.number_bits) - 1);
    drop(symbol.bits);
    fill();
    return static_cast<unsigned>(number >> 1U >> (63U - symbol.number_bits)) - offset;
  }

  void read_block(const Table& table, JCOEF* block) {
    for (unsigned place = 1; place < DCTSIZE2;) {
      const Symbol symbol = table.find(next);
      place += symbol.steps;
      block[kZigzag[place - 1]] = static_cast<JCOEF>(take_number(symbol));
    }
  }
  void skip_block(const Table& table) {
    for (unsigned place = 1; place < DCTSIZE2; fill()) {
      const Symbol symbol = table.find(next);
      const Stride both = table.strides[next >> (64 - kLookAhead)];
      // A full block has no end mark, so a second symbol may be the next block's.
      if (both.bits == 0 || place + symbol.steps >= DCTSIZE2) [[unlikely]] {
        place += symbol.steps;
        drop(symbol.bits);
        continue;
      }
      place += both.steps;
      drop(both.bits);
    }
  }

  const char* byte;
  std::uint64_t next = 0;
  unsigned held = 0;
};

HuffmanDecoder::Symbol HuffmanDecoder::Table::symbol(unsigned length, unsigned value) {
  const unsigned zeros = value >> 4U;
  const unsigned number = value & 15U;
  return {.bits = static_cast<std::uint8_t>(length + number),
          .steps = static_cast<std::uint8_t>(number == 0 && zeros != 15 ? kEndOfBlock : zeros + 1),
          .code_bits = static_cast<std::uint8_t>(length),
          .number_bits = static_cast<std::uint8_t>(number)};
}

// libjpeg has checked that the codes fit their lengths.
void HuffmanDecoder::Table::build(const JHUFF_TBL& codes, bool of_ac) {
  source = &codes;
  auto* entry = symbols.begin();
  for (unsigned length = 1, value = 0; length <= kLookAhead; ++length) {
    for (unsigned code = 0; code < codes.bits[length]; ++code)
      entry = std::fill_n(entry, 1U << (kLookAhead - length), symbol(length, codes.huffval[value++]));
  }
  std::fill(entry, symbols.end(), Symbol{});
  for (std::size_t start = 0; of_ac && start < strides.size(); ++start) {
    const Symbol first = symbols[start];
    Symbol second = symbols[(start << first.bits) % symbols.size()];
    if (first.steps == kEndOfBlock || first.bits + second.code_bits > int{kLookAhead}) second = {};
    strides[start] = {static_cast<std::uint8_t>(first.bits + second.bits),
                      static_cast<std::uint8_t>(first.steps + second.steps)};
  }
}

inline HuffmanDecoder::Symbol HuffmanDecoder::Table::find(std::uint64_t next) const {
  const Symbol found = symbols[next >> (64 - kLookAhead)];
  if (found.bits != 0) [[likely]]
    return found;
  return find_long(next);
}

HuffmanDecoder::Symbol HuffmanDecoder::Table::find_long(std::uint64_t next) const {
  std::uint64_t first = 0;
  for (unsigned length = 1, value = 0; length <= kLongestCode; ++length) {
    const std::uint64_t code = next >> (64 - length);
    if (code - first < source->bits[length]) return symbol(length, source->huffval[value + code - first]);
    value += source->bits[length];
    first = 2 * (first + source->bits[length]);
  }
  // As in libjpeg, a code that there is not counts as a zero.
  return symbol(kLongestCode + 1, 0);
}

STALLMAP_FOR_EACH_CPU("bmi2") void HuffmanDecoder::decode(jpeg_decompress_struct& codec, JBLOCKROW* blocks) {
  const bool restarts = codec.restart_interval != 0 && unit_ > 0 && unit_ % codec.restart_interval == 0;
  if (restarts && !rest_.empty() && (static_cast<unsigned char>(rest_.front()) & 0xf8U) == JPEG_RST0) {
    rest_.remove_prefix(1);
    begin_segment();
  }
  const std::size_t column = unit_++ % codec.MCUs_per_row;
  const bool wanted = blocks != nullptr && column >= first_column_ && column < end_column_;
  // Where a marker comes too early, libjpeg leaves the rest grey.
  if (at_ > segment_bits_) return;
  Bits bits(segment_.data(), at_);
  bits.fill();
  for (int block = 0; block < codec.blocks_in_MCU; ++block) {
    const auto member = static_cast<std::size_t>(codec.MCU_membership[block]);
    const jpeg_component_info& part = *codec.cur_comp_info[member];
    last_dc_[member] += bits.take_number(dc_[static_cast<std::size_t>(part.dc_tbl_no)].find(bits.next));
    const Table& ac = ac_[static_cast<std::size_t>(part.ac_tbl_no)];
    if (wanted) {
      blocks[block][0][0] = static_cast<JCOEF>(last_dc_[member]);
      bits.read_block(ac, blocks[block][0]);
    } else {
      bits.skip_block(ac);
    }
  }
  at_ = 8 * static_cast<std::size_t>(bits.byte - segment_.data()) - bits.held;
  if (at_ > segment_bits_ && rest_.empty()) WARNMS(&codec, JWRN_JPEG_EOF);
}

void HuffmanDecoder::take_over(jpeg_decompress_struct& codec, std::size_t left, std::size_t right) {
  if (codec.progressive_mode != FALSE || codec.arith_code != FALSE || codec.data_precision != 8 ||
      codec.comps_in_scan != codec.num_components || codec.Se != DCTSIZE2 - 1)
    return;
  for (std::size_t table = 0; table < dc_.size(); ++table) dc_[table].source = ac_[table].source = nullptr;
  for (const jpeg_component_info* part :
       std::span(codec.cur_comp_info).first(static_cast<std::size_t>(codec.comps_in_scan))) {
    const auto dc = static_cast<std::size_t>(part->dc_tbl_no);
    const auto ac = static_cast<std::size_t>(part->ac_tbl_no);
    if (dc_[dc].source == nullptr) dc_[dc].build(*codec.dc_huff_tbl_ptrs[dc], false);
    if (ac_[ac].source == nullptr) ac_[ac].build(*codec.ac_huff_tbl_ptrs[ac], true);
  }
  const auto unit_width =
      static_cast<std::size_t>(DCTSIZE * (codec.comps_in_scan == 1 ? 1 : codec.max_h_samp_factor));
  first_column_ = left / unit_width;
  end_column_ = base::divide_up(right, unit_width);
  unit_ = 0;
  rest_ = {reinterpret_cast<const char*>(codec.src->next_input_byte), codec.src->bytes_in_buffer};
  begin_segment();
  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): libjpeg passes no state of ours
  thread_local HuffmanDecoder* current = nullptr;
  current = this;
  reinterpret_cast<EntropyCalls*>(codec.entropy)->decode_mcu = [](j_decompress_ptr its, JBLOCKROW* blocks) {
    current->decode(*its, blocks);
    return boolean{TRUE};
  };
}

void HuffmanDecoder::begin_segment() {
  segment_.clear();
  while (!rest_.empty()) {
    const std::size_t mark = std::min(rest_.find('\xff'), rest_.size());
    segment_.append(rest_.substr(0, mark));
    rest_.remove_prefix(std::min(rest_.find_first_not_of('\xff', mark), rest_.size()));
    if (!rest_.starts_with('\0')) break;
    segment_ += '\xff';
    rest_.remove_prefix(1);
  }
  segment_bits_ = 8 * segment_.size();
  segment_.append(kPadding, '\0');
  at_ = 0;
  last_dc_ = {};
}

}  // namespace stallmap::stages
// NOLINTEND(cppcoreguidelines-pro-bounds-constant-array-index)
