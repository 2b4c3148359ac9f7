#include <zstd.h>
#include <zstd_errors.h>

#include <cstring>
#include <new>

#include "base/noise.hpp"
#include "stages/stage.hpp"
#include "stages/synthetic_sample.hpp"

namespace stallmap::stages {
namespace {

class ZstdStage final : public Stage {
 public:
  ZstdStage() {
    if (!context_) throw std::bad_alloc();
  }

  /// What does not fit in the tensor is decompressed too, as a loader would before it crops.
  Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) override {
    ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
    ZSTD_inBuffer in{file.data(), file.size(), 0};
    size_ = 0;
    for (std::size_t pending = 1; in.pos < in.size || pending != 0;) {
      const std::span<std::byte> room = size_ < tensor.size() ? tensor.subspan(size_) : std::span(spill_);
      ZSTD_outBuffer out{room.data(), room.size(), 0};
      const std::size_t before = in.pos;
      pending = ZSTD_decompressStream(context_.get(), &out, &in);
      if (ZSTD_isError(pending) != 0)
        return ZSTD_getErrorCode(pending) == ZSTD_error_prefix_unknown ? Flaw::not_zstd : Flaw::damaged;
      if (out.pos == 0 && in.pos == before && pending != 0) return Flaw::cut_off;
      size_ += out.pos;
      if (size_ > kLargestResult) return Flaw::damaged;
    }
    if (size_ < tensor.size()) crop_or_pad({}, tensor.subspan(size_));
    return Flaw::none;
  }

  [[nodiscard]] base::Bytes result_size() const override { return size_; }

 private:
  static constexpr base::Bytes kLargestResult = 8 * base::kGiB;

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::vector<std::byte> spill_ = std::vector<std::byte>(ZSTD_DStreamOutSize());
  base::Bytes size_ = 0;
};

}  // namespace

std::unique_ptr<Stage> make_zstd_stage() {
  return std::make_unique<ZstdStage>();
}

std::string synthetic_zstd(std::uint64_t seed, base::Bytes size) {
  // Words of few letters from a small vocabulary need both the matches and the entropy coder, as text does.
  base::Noise noise(seed);
  std::vector<std::uint64_t> words(std::clamp<std::size_t>(size / 16, 4, 4096));
  for (std::uint64_t& word : words) word = (noise() & 0x0f0f0f0f0f0f0f0fU) | 0x6060606060606060U;
  const auto compressed = [&, start = noise](std::size_t count) {
    base::Noise choice = start;
    std::vector<std::uint64_t> text(count);
    for (std::uint64_t& word : text) word = words[choice() % words.size()];
    std::string frame(ZSTD_compressBound(8 * count), '\0');
    const std::size_t used =
        ZSTD_compress(frame.data(), frame.size(), text.data(), 8 * count, ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(used) != 0) throw std::bad_alloc();
    frame.resize(used);
    return frame;
  };
  const std::size_t trial = std::min<std::size_t>(size / 3 + 1, 1 << 18);
  return compressed(std::max<std::size_t>(trial * size / compressed(trial).size(), 1));
}

}  // namespace stallmap::stages
