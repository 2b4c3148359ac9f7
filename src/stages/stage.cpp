#include "stages/stage.hpp"

#include <fmt/format.h>

#include <cstring>

#include "base/error.hpp"
#include "stages/transforms.hpp"

namespace stallmap::stages {
namespace {

class ImageStage final : public Stage {
 public:
  [[nodiscard]] bool decodes_every_image() const override { return true; }
  explicit ImageStage(std::uint64_t seed) : random_(seed) {}

  Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) override {
    if (const Flaw flaw = decode(file, decoded_); flaw != Flaw::none) return flaw;
    // Pillow unpacks to four bytes a pixel, and each of its steps makes a copy. Those passes are part of its
    // cost.
    widen(decoded_, widened_);
    converted_ = widened_;
    const Box box = random_crop(decoded_.width, decoded_.height, random_);
    crop(converted_, box, cropped_);
    resizer_.resize(cropped_, {0, 0, box.width, box.height}, kSide, resized_);
    normalise(resized_, random_() % 2 == 0, planes_);
    crop_or_pad(std::as_bytes(std::span(planes_)), tensor);
    return Flaw::none;
  }

 private:
  std::mt19937_64 random_;
  Image decoded_;
  Excerpt widened_;
  Excerpt converted_;
  Image cropped_;
  Image resized_;
  std::vector<float> planes_ = std::vector<float>(kImageFloats);
  Resizer resizer_;
};

class BatchOnlyStage final : public Stage {
 public:
  Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) override {
    crop_or_pad(file, tensor);
    return Flaw::none;
  }
};

base::Seconds time_in(const std::string& name) {
  return base::parse_duration(name.substr(name.find(':') + 1));
}

StageKind unnamed_kind(const std::string& name, const StageOptions& options) {
  constexpr base::Bytes kImage = kImageFloats * sizeof(float);
  if (name == "image")
    return {"", Content::image, kImage, 0,
            [](std::uint64_t seed) { return std::make_unique<ImageStage>(seed); }};
  if (name == "image-fast") return {"", Content::image, kImage, 0, make_fast_image_stage};
  if (name == "zstd") return {"", Content::zstd, 0, 0, [](std::uint64_t) { return make_zstd_stage(); }};
  if (name == "volume") return {"", Content::volume, 0, sizeof(float) * 128 * 128 * 128, make_volume_stage};
  if (name == "none")
    return {"", Content::bytes, 0, 0, [](std::uint64_t) { return std::make_unique<BatchOnlyStage>(); }};
  if (name.starts_with("cost:")) return cost_stage(time_in(name), options);
  const std::size_t module = std::strlen("python:");
  if (const std::size_t last = name.rfind(':');
      name.starts_with("python:") && last > module && last + 1 < name.size())
    return python_stage(name.substr(module, last - module), name.substr(last + 1), options);
  throw base::UsageError(
      fmt::format("'{}' is not a prep stage; choose from image, image-fast, zstd, volume, cost:DURATION, "
                  "python:MODULE:FUNCTION, none",
                  name));
}

}  // namespace

StageKind stage_kind(const std::string& name, const StageOptions& options) {
  StageKind kind = unnamed_kind(name, options);
  kind.name = name;
  return kind;
}

Content content_for(const std::string& name) {
  if (!name.starts_with("cost:")) return unnamed_kind(name, {}).content;
  if (time_in(name) <= base::Seconds(0) || time_in(name) > std::chrono::seconds(10))
    throw base::UsageError("a sample's cost must be above 0 and at most 10s");
  return Content::bytes;
}

void crop_or_pad(std::span<const std::byte> result, std::span<std::byte> tensor) {
  const std::size_t copied = std::min(result.size(), tensor.size());
  std::copy_n(result.data(), copied, tensor.data());
  if (copied < tensor.size()) std::memset(tensor.data() + copied, 0, tensor.size() - copied);
}

}  // namespace stallmap::stages
