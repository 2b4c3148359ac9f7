#include "prep/stage.hpp"

#include <fmt/core.h>

#include <cstring>

#include "core/error.hpp"
#include "core/text.hpp"
#include "prep/transforms.hpp"

namespace stallmap::prep {
namespace {

class ImageStage final : public Stage {
 public:
  static constexpr std::size_t kSide = 224;
  static constexpr std::size_t kFloats = 3 * kSide * kSide;

  explicit ImageStage(std::uint64_t seed) : random_(seed) {}

  Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) override {
    if (const Flaw flaw = decode(file, decoded_); flaw != Flaw::none) return flaw;
    resizer_.resize(decoded_, random_crop(decoded_.width, decoded_.height, random_), kSide, resized_);
    normalise(resized_, random_() % 2 == 0, {reinterpret_cast<float*>(tensor.data()), kFloats});
    return Flaw::none;
  }

 private:
  std::mt19937_64 random_;
  Image decoded_;
  Image resized_;
  Resizer resizer_;
};

/// A batch has one shape, so a longer file is cropped and a shorter one is padded.
class BatchOnlyStage final : public Stage {
 public:
  Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) override {
    const std::size_t copied = std::min(file.size(), tensor.size());
    std::memcpy(tensor.data(), file.data(), copied);
    std::memset(tensor.data() + copied, 0, tensor.size() - copied);
    return Flaw::none;
  }
};

}  // namespace

const std::vector<StageKind>& stage_kinds() {
  static const std::vector<StageKind> kinds{
      {"image", true, [](core::Bytes) { return ImageStage::kFloats * sizeof(float); },
       [](std::uint64_t seed) -> std::unique_ptr<Stage> { return std::make_unique<ImageStage>(seed); }},
      {"none", false, [](core::Bytes mean) { return core::round_up(std::max<core::Bytes>(mean, 1), 64); },
       [](std::uint64_t) -> std::unique_ptr<Stage> { return std::make_unique<BatchOnlyStage>(); }},
  };
  return kinds;
}

const StageKind& stage_kind(const std::string& name) {
  std::vector<std::string> names;
  for (const StageKind& kind : stage_kinds()) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  throw core::UsageError(
      fmt::format("'{}' is not a prep stage; choose from {}", name, core::join(names, ", ")));
}

}  // namespace stallmap::prep
