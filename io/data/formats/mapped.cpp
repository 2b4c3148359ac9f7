// Files that a loader maps and reads at random: NumPy's arrays of rows, and flat files of tokens.

#include <fmt/format.h>

#include <array>

#include "io/data/formats/arrays.hpp"
#include "io/data/formats/pickler.hpp"
#include "io/data/shuffle.hpp"
#include "record/packing.hpp"

namespace stallmap::data {
namespace {

/// Equal rows, one after another.
struct Rows {
  base::Bytes start = 0;
  Array array{};
  Division division{};
  Parsed::Kind flaw = Parsed::Kind::sample;
};

class RowCursor final : public SampleCursor {
 public:
  RowCursor(FileWindow& file, const Opening& opening, Rows rows)
      : file_(&file),
        rows_(std::move(rows)),
        taken_(opening.place),
        seed_(opening.seed),
        pickled_(opening.arrangement.pickled),
        row_bytes_(rows_.array.row_bytes()) {
    if (rows_.flaw != Parsed::Kind::sample) return;
    if (rows_.start + rows_.array.bytes() > file.size()) rows_.flaw = Parsed::Kind::cut_off;
    if (row_bytes_ > kLargestSample) rows_.flaw = Parsed::Kind::too_large;
    if (row_bytes_ == 0) rows_.flaw = Parsed::Kind::end;
  }

  Parsed next(const base::Workers::StopFlag& stop) override {
    if (rows_.flaw != Parsed::Kind::sample) return {rows_.flaw};
    const std::uint64_t rows = rows_.array.rows();
    if (taken_ >= rows) return {Parsed::Kind::end};
    Piece row = file_->piece(rows_.start + shuffled(taken_, rows, seed_) * row_bytes_, row_bytes_, false, stop);
    if (row.bytes.size() < row_bytes_) return fell_short(stop);
    if (pickled_) {
      Pickler whole;
      whole.array(rows_.array.type, rows_.array.row_shape(), row.bytes);
      row = whole.finish();
    }
    return {.kind = Parsed::Kind::sample,
            .payload = {row.bytes},
            .memory = std::move(row.memory),
            .last = ++taken_ == rows};
  }
  [[nodiscard]] std::uint64_t place() const override { return taken_; }
  std::optional<std::uint64_t> count(const base::Workers::StopFlag& /*stop*/) override {
    return rows_.flaw == Parsed::Kind::sample ? rows_.array.rows() : 0;
  }
  [[nodiscard]] Division division() const override { return rows_.division; }

 private:
  FileWindow* file_;
  Rows rows_;
  std::uint64_t taken_;
  std::uint64_t seed_;
  bool pickled_;
  base::Bytes row_bytes_;
};

Rows npy_rows(FileWindow& file, const Opening& opening) {
  const auto header = NpyHeader::parse(file.range(0, NpyHeader::kLongest, {}));
  if (!header) return {.flaw = file.size() == 0 ? Parsed::Kind::end : Parsed::Kind::damaged};
  const Array& array = header->array;
  if (array.item == 0 || (header->fortran && array.shape.size() > 1))
    return {.division = {.axis = Axis::whole, .guess = "each file is one sample"},
            .flaw = Parsed::Kind::damaged};
  Rows rows{header->size, array, divide({&array, 1}, opening.arrangement, "npy")};
  // DLIO stacks its samples along the last axis, and loads the whole file.
  if (const std::uint64_t stated = opening.arrangement.samples_per_file;
      stated > 1 && array.shape.size() > 1 && array.shape.back() == stated && array.rows() != stated)
    rows.division = {Axis::whole};
  if (array.shape.size() < 2 || (array.shape.size() == 2 && array.shape[1] == 1))
    rows.flaw = Parsed::Kind::labels;
  return rows;
}

/// The index beside a file of Megatron's says what type its tokens have.
std::optional<Array> megatron_type(const Source& source, std::string_view name) {
  constexpr std::string_view kMagic("MMIDIDX\0\0", 9);
  constexpr std::size_t kTypeAt = 17;
  constexpr std::array kTypes{"", "|u1", "|i1", "<i2", "<i4", "<i8", "<f8", "<f4", "<u2"};
  if (!name.ends_with(".bin")) return std::nullopt;
  const std::string index =
      source.peek(std::string(name.substr(0, name.size() - 3)) + "idx", 0, kTypeAt + 1).value;
  if (!index.starts_with(kMagic) || index.size() <= kTypeAt) return std::nullopt;
  const auto code = static_cast<unsigned char>(index[kTypeAt]);
  if (code == 0 || code >= kTypes.size()) return std::nullopt;
  return Array{.type = kTypes.at(code), .item = static_cast<base::Bytes>(kTypes.at(code)[2] - '0')};
}

/// Of the files of llm.c and of those that follow it, which begin with 1 KiB of header.
std::optional<Array> llm_c_type(std::string_view start) {
  const auto magic = start.size() >= 4 ? record::Unpacker(start).take<std::int32_t>() : 0;
  if (magic == 20240520) return Array{.type = "<u2", .item = 2};
  if (magic == 20240801) return Array{.type = "<u4", .item = 4};
  return std::nullopt;
}

bool looks_like_tokens(const Glance& file) {
  if (const auto header = NpyHeader::parse(file.start)) {
    const Array& array = header->array;
    return array.shape.size() == 1 && file.size >= 4 * base::kMiB &&
           (array.type == "<u2" || array.type == "<u4" || array.type == "<i4");
  }
  const std::string_view name = file.name.substr(file.name.rfind('/') + 1);
  return name == "train.bin" || name == "val.bin" || name.ends_with(".tokens") || llm_c_type(file.start) ||
         (file.source != nullptr && megatron_type(*file.source, file.name));
}

Rows token_rows(FileWindow& file, const Opening& opening) {
  constexpr std::uint64_t kUsualSequence = 2048;
  const std::string_view start = file.range(0, NpyHeader::kLongest, {});
  Rows rows{.array = {.type = "<u2", .item = 2}};
  if (const auto header = NpyHeader::parse(start); header && header->array.item > 0) {
    rows = {header->size, header->array};
  } else if (const auto type = llm_c_type(start)) {
    rows = {std::min(base::kKiB, file.size()), *type};
  } else if (const auto indexed = megatron_type(*opening.source, opening.name)) {
    rows.array = *indexed;
  }
  const Arrangement& given = opening.arrangement;
  const base::Bytes item = rows.array.item;
  const std::uint64_t sequence = given.sequence_tokens > 0  ? given.sequence_tokens
                                 : given.sequence_bytes > 0 ? base::divide_up(given.sequence_bytes, item)
                                                            : kUsualSequence;
  rows.array.shape = {(file.size() - rows.start) / item / sequence, sequence};
  if (given.sequence_tokens + given.sequence_bytes == 0)
    rows.division = {
        .guess = fmt::format("a sample is 2,048 tokens of {} bytes", item),
        .cure = "Give a sample's bytes with --sample-size, or its tokens with stallmap run --sequence-length."};
  return rows;
}

class NpyWriter final : public SampleWriter {
 public:
  explicit NpyWriter(std::uint64_t samples) : samples_(samples) {}
  std::string add(std::string_view /*name*/, std::string sample) override {
    if (samples_ == 0) return sample;
    return NpyHeader::write("|u1", Shape{std::exchange(samples_, 0), sample.size()}) + sample;
  }

 private:
  std::uint64_t samples_;
};

class TokenWriter final : public SampleWriter {
 public:
  std::string add(std::string_view /*name*/, std::string sample) override {
    sample.resize(base::round_up(sample.size(), 2));
    return sample;
  }
};

template <Rows (*kFind)(FileWindow&, const Opening&)>
std::unique_ptr<SampleCursor> open_rows(FileWindow& file, const Opening& opening) {
  return std::make_unique<RowCursor>(file, opening, kFind(file, opening));
}

}  // namespace

const Format& npy_format() {
  static constexpr Format kFormat{
      .name = "npy",
      .framing = 0,
      .recognises = [](const Glance& file) { return file.start.starts_with(NpyHeader::kMagic); },
      .open = open_rows<npy_rows>,
      .writer = [](std::uint64_t samples) -> std::unique_ptr<SampleWriter> {
        return std::make_unique<NpyWriter>(samples);
      },
      .order = Format::Order::random,
      .holds = Format::Holds::arrays,
      .states_count = true};
  return kFormat;
}

const Format& tokens_format() {
  static constexpr Format kFormat{
      .name = "tokens",
      .framing = 0,
      .recognises = looks_like_tokens,
      .open = open_rows<token_rows>,
      .writer = [](std::uint64_t) -> std::unique_ptr<SampleWriter> { return std::make_unique<TokenWriter>(); },
      .order = Format::Order::random,
      .holds = Format::Holds::arrays,
      .states_count = true};
  return kFormat;
}

}  // namespace stallmap::data
