#include "io/data/formats/codec.hpp"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <climits>
#include <new>

namespace stallmap::data {
namespace {

class ZlibCoder final : public Coder {
 public:
  explicit ZlibCoder(bool packs) : packs_(packs) {
    constexpr int kGzipHeader = MAX_WBITS + 16;
    constexpr int kEitherHeader = MAX_WBITS + 32;
    if ((packs ? deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kGzipHeader, 8, Z_DEFAULT_STRATEGY)
               : inflateInit2(&stream_, kEitherHeader)) != Z_OK)
      throw std::bad_alloc();
  }
  ~ZlibCoder() override { packs_ ? deflateEnd(&stream_) : inflateEnd(&stream_); }

  bool code(std::string_view& in, std::span<char>& out, bool ends) override {
    if (ended_) {
      // gzip allows zeros after a member.
      in.remove_prefix(std::min(in.find_first_not_of('\0'), in.size()));
      if (in.empty()) return true;
      reset();
    }
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in.data()));  // zlib only reads it
    stream_.avail_in = static_cast<uInt>(std::min<std::size_t>(in.size(), UINT_MAX));
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(std::min<std::size_t>(out.size(), UINT_MAX));
    const int status = packs_ ? deflate(&stream_, ends ? Z_FINISH : Z_NO_FLUSH) : inflate(&stream_, Z_NO_FLUSH);
    in.remove_prefix(static_cast<std::size_t>(reinterpret_cast<const char*>(stream_.next_in) - in.data()));
    out = out.subspan(static_cast<std::size_t>(reinterpret_cast<char*>(stream_.next_out) - out.data()));
    ended_ = status == Z_STREAM_END;
    return ended_ || status == Z_OK || status == Z_BUF_ERROR;
  }
  [[nodiscard]] bool at_end() const override { return ended_; }
  void reset() override {
    packs_ ? deflateReset(&stream_) : inflateReset(&stream_);
    ended_ = false;
  }

 private:
  bool packs_;
  z_stream stream_{};
  bool ended_ = false;
};

class ZstdCoder final : public Coder {
 public:
  explicit ZstdCoder(bool packs)
      : packer_(packs ? ZSTD_createCCtx() : nullptr, ZSTD_freeCCtx),
        unpacker_(packs ? nullptr : ZSTD_createDCtx(), ZSTD_freeDCtx) {
    if (!packer_ && !unpacker_) throw std::bad_alloc();
    // Some public sets were packed with --long=31.
    if (unpacker_) ZSTD_DCtx_setParameter(unpacker_.get(), ZSTD_d_windowLogMax, 31);
  }

  bool code(std::string_view& in, std::span<char>& out, bool ends) override {
    if (ended_ && in.empty()) return true;
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t pending =
        packer_ ? ZSTD_compressStream2(packer_.get(), &to, &from, ends ? ZSTD_e_end : ZSTD_e_continue)
                : ZSTD_decompressStream(unpacker_.get(), &to, &from);
    in.remove_prefix(from.pos);
    out = out.subspan(to.pos);
    ended_ = pending == 0 && (ends || unpacker_);
    return ZSTD_isError(pending) == 0;
  }
  [[nodiscard]] bool at_end() const override { return ended_; }
  void reset() override {
    packer_ ? ZSTD_CCtx_reset(packer_.get(), ZSTD_reset_session_only)
            : ZSTD_DCtx_reset(unpacker_.get(), ZSTD_reset_session_only);
    ended_ = false;
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> packer_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> unpacker_;
  bool ended_ = false;
};

std::unique_ptr<Coder> make_coder(Codec codec, bool packs) {
  if (codec == Codec::gzip) return std::make_unique<ZlibCoder>(packs);
  return std::make_unique<ZstdCoder>(packs);
}

}  // namespace

std::optional<Codec> codec_of(std::string_view start) {
  // pzstd begins with a frame that is to be skipped.
  if (start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\x50\x2a\x4d\x18")) return Codec::zstd;
  for (const char* mark : {"\x1f\x8b", "\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda"}) {
    if (start.starts_with(mark)) return Codec::gzip;
  }
  return std::nullopt;
}

std::unique_ptr<Coder> make_unpacker(Codec codec) {
  return make_coder(codec, false);
}

std::unique_ptr<Coder> make_packer(Codec codec) {
  return make_coder(codec, true);
}

}  // namespace stallmap::data
