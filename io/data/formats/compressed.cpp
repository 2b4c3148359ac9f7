// Streamed formats under gzip or zstd. A reading thread cuts the file into bundles, and prep unpacks them in
// order.

#include <array>
#include <atomic>
#include <cstring>

#include "io/data/formats/codec.hpp"
#include "io/data/formats/streamed.hpp"

namespace stallmap::data {
namespace {

constexpr base::Bytes kBundleBytes = 256 * base::kKiB;

/// What the bundles of one file share.
class Unpacking : base::Immovable {
 public:
  Unpacking(Codec codec, Syntax syntax, std::shared_ptr<BufferPool> pool)
      : codec_(codec), syntax_(std::move(syntax)), pool_(std::move(pool)) {}

  [[nodiscard]] std::shared_ptr<Unpacking> another() const {
    return std::make_shared<Unpacking>(codec_, syntax_, pool_);
  }
  void start_over() {
    if (coder_) coder_->reset();
    begin_ = end_;
    wanted_ = 0;
    taken_ = given_ = 0;
    turn = 0;
    over = false;
  }

  /// Takes from the front of `in`, which `ends` the file or not.
  Unpacked step(std::string_view& in, bool ends) {
    Unpacked result;
    if (over) return result;
    if (!coder_) coder_ = make_unpacker(codec_);
    make_room();
    std::span<char> room(reinterpret_cast<char*>(buffer_->data()) + end_, kStep);
    taken_ += static_cast<double>(in.size());
    bool sound = coder_->code(in, room, false);
    while (sound && !in.empty() && !room.empty()) sound = coder_->code(in, room, false);
    taken_ -= static_cast<double>(in.size());
    end_ += kStep - room.size();
    given_ += static_cast<double>(kStep - room.size());
    result.last = in.empty() && !room.empty();
    parse(result, result.last && ends && coder_->at_end());
    if (!sound || (result.last && ends && !over)) result.flaw = sound ? flaw::kCutOff : flaw::kDamaged;
    if (result.flaw != nullptr) over = true;
    result.last = result.last || over;
    return result;
  }

  std::atomic<std::uint64_t> turn = 0;  ///< the bundle that is next
  std::atomic<bool> over = false;

 private:
  /// It stays in the CPU's cache until it is parsed.
  static constexpr base::Bytes kStep = 512 * base::kKiB;

  /// Samples that were handed out keep the old buffer.
  void make_room() {
    if (buffer_ && end_ + kStep <= buffer_->size()) return;
    const auto fresh = pool_->take(std::max(end_ - begin_, wanted_) + 2 * kStep);
    if (buffer_) std::memcpy(fresh->data(), buffer_->data() + begin_, end_ - begin_);
    buffer_ = fresh;
    end_ -= std::exchange(begin_, 0);
  }

  [[nodiscard]] const char* flaw_of(Parsed::Kind kind) const {
    if (kind == Parsed::Kind::needs_more)
      return wanted_ > kLargestSample ? record::skip_reason::kTooLarge : nullptr;
    if (kind == Parsed::Kind::end) return had_samples_ ? nullptr : flaw::kEmpty;
    return kind == Parsed::Kind::cut_off ? flaw::kCutOff : flaw::kDamaged;
  }

  void parse(Unpacked& result, bool at_end) {
    Pickler whole;
    const base::Bytes first = begin_;
    while (!over && (at_end || end_ - begin_ >= wanted_)) {
      const std::string_view bytes(reinterpret_cast<const char*>(buffer_->data()) + begin_, end_ - begin_);
      Parsed parsed = syntax_.parse(bytes, at_end ? bytes.size() : UINT64_MAX / 2);
      wanted_ = parsed.kind == Parsed::Kind::needs_more ? parsed.size : 0;
      if (parsed.kind != Parsed::Kind::sample) {
        result.flaw = flaw_of(parsed.kind);
        over = wanted_ == 0;
        break;
      }
      if (syntax_.pickle != nullptr) {
        syntax_.pickle(bytes.substr(0, parsed.size), parsed.payload.bytes, whole);
        whole.end_sample();
      }
      result.samples.push_back(std::move(parsed.payload));
      begin_ += parsed.size;
      had_samples_ = true;
    }
    result.memory = buffer_;
    result.stored_bytes = static_cast<double>(begin_ - first) * taken_ / std::max(given_, 1.0);
    if (syntax_.pickle != nullptr) whole.move_into(result);
  }

  Codec codec_;
  Syntax syntax_;
  std::shared_ptr<BufferPool> pool_;
  std::unique_ptr<Coder> coder_;
  std::shared_ptr<base::AlignedBuffer> buffer_;
  base::Bytes begin_ = 0;  ///< the part of it that is not yet parsed
  base::Bytes end_ = 0;
  base::Bytes wanted_ = 0;
  double taken_ = 0;
  double given_ = 0;
  bool had_samples_ = false;
};

class StreamBundle final : public Bundle {
 public:
  StreamBundle(std::shared_ptr<Unpacking> stream, Piece bytes, std::uint64_t number, bool ends)
      : stream_(std::move(stream)),
        piece_(std::move(bytes)),
        rest_(piece_.bytes),
        number_(number),
        ends_(ends) {}

  [[nodiscard]] bool ready() const override { return stream_->turn == number_; }
  Unpacked unpack() override {
    Unpacked result = stream_->step(rest_, ends_);
    if (result.last) ++stream_->turn;
    return result;
  }
  [[nodiscard]] std::shared_ptr<Bundle> again(const Bundle* before) const override {
    const auto* earlier = dynamic_cast<const StreamBundle*>(before);
    const std::shared_ptr<Unpacking> stream = earlier != nullptr ? earlier->stream_ : stream_->another();
    if (number_ == 0) stream->start_over();
    return std::make_shared<StreamBundle>(stream, piece_, number_, ends_);
  }

 private:
  std::shared_ptr<Unpacking> stream_;
  Piece piece_;
  std::string_view rest_;
  std::uint64_t number_;
  bool ends_;
};

class CompressedCursor final : public SampleCursor {
 public:
  CompressedCursor(FileWindow& file, Codec codec, Syntax syntax)
      : file_(&file), stream_(std::make_shared<Unpacking>(codec, std::move(syntax), file.pool())) {}

  Parsed next(const base::Workers::StopFlag& stop) override {
    const base::Bytes size = std::min(kBundleBytes, file_->size() - offset_);
    if (size == 0 || stream_->over) return {Parsed::Kind::end};
    Piece piece = file_->piece(offset_, size, true, stop);
    if (piece.bytes.size() < size) return fell_short(stop);
    const std::uint64_t number = offset_ / kBundleBytes;
    const bool last = (offset_ += size) == file_->size();
    return {.kind = Parsed::Kind::sample,
            .size = size,
            .ahead = file_->held(offset_).size(),
            .last = last,
            .bundle = std::make_shared<StreamBundle>(stream_, std::move(piece), number, last)};
  }
  [[nodiscard]] std::uint64_t place() const override { return offset_; }

 private:
  FileWindow* file_;
  std::shared_ptr<Unpacking> stream_;
  base::Bytes offset_ = 0;
};

class CompressingWriter final : public SampleWriter {
 public:
  CompressingWriter(std::unique_ptr<SampleWriter> plain, Codec codec)
      : plain_(std::move(plain)), coder_(make_packer(codec)) {}
  std::string add(std::string_view name, std::string sample) override {
    return pack(plain_->add(name, std::move(sample)), false);
  }
  std::string finish() override { return pack(plain_->finish(), true); }

 private:
  std::string pack(std::string_view in, bool ends) {
    std::string packed;
    while (!in.empty() || (ends && !coder_->at_end())) {
      std::span<char> room(scratch_);
      if (!coder_->code(in, room, ends)) throw std::bad_alloc();
      packed.append(scratch_, 0, scratch_.size() - room.size());
    }
    return packed;
  }

  std::unique_ptr<SampleWriter> plain_;
  std::unique_ptr<Coder> coder_;
  std::string scratch_ = std::string(kBundleBytes, '\0');
};

template <const Format& (*kPlain)(), Syntax (*kSyntax)(), Codec kCodec>
Format compressed(const char* name) {
  return {.name = name,
          .framing = kPlain().framing,
          .recognises =
              [](const Glance& file) {
                return codec_of(file.start) == kCodec &&
                       kPlain().recognises({.name = file.name, .size = file.size, .start = file.unpacked});
              },
          .open = [](FileWindow& file, const Opening& opening) -> std::unique_ptr<SampleCursor> {
            return std::make_unique<CompressedCursor>(file, kCodec, kSyntax().as_wanted(opening));
          },
          .writer = [](std::uint64_t samples) -> std::unique_ptr<SampleWriter> {
            return std::make_unique<CompressingWriter>(kPlain().writer(samples), kCodec);
          },
          .order = Format::Order::from_start,
          .holds = kPlain().holds,
          .bundles = true};
}

}  // namespace

std::span<const Format> compressed_formats() {
  static const std::array kFormats{compressed<tar_format, tar_syntax, Codec::gzip>("tar.gz"),
                                   compressed<tar_format, tar_syntax, Codec::zstd>("tar.zst"),
                                   compressed<tfrecord_format, tfrecord_syntax, Codec::gzip>("tfrecord.gz"),
                                   compressed<tfrecord_format, tfrecord_syntax, Codec::zstd>("tfrecord.zst"),
                                   compressed<jsonl_format, jsonl_syntax, Codec::gzip>("jsonl.gz"),
                                   compressed<jsonl_format, jsonl_syntax, Codec::zstd>("jsonl.zst")};
  return kFormats;
}

Glance Glance::at(const Source& source, std::string_view name) {
  Glance file{.source = &source, .name = name, .start = source.peek(name, 0, kStart).value};
  file.size = source.size(name).value;
  if (const std::optional<Codec> codec = codec_of(file.start)) {
    // zstd gives nothing before it has a whole block.
    const std::string packed = source.peek(name, 0, (codec == Codec::zstd ? 132 : 8) * base::kKiB).value;
    file.unpacked.resize(kStart);
    std::span<char> room(file.unpacked);
    const std::unique_ptr<Coder> coder = make_unpacker(*codec);
    for (std::string_view in = packed; !in.empty() && !room.empty() && coder->code(in, room, false);) {
    }
    file.unpacked.resize(kStart - room.size());
  }
  return file;
}

}  // namespace stallmap::data
