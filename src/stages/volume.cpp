#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <random>

#include "base/noise.hpp"
#include "io/data/formats/arrays.hpp"
#include "stages/stage.hpp"
#include "stages/synthetic_sample.hpp"

namespace stallmap::stages {
namespace {

using Extents = std::array<std::size_t, 3>;

/// The last three axes of an array.
struct Volume {
  std::string type = "f4";
  Extents extents{1, 1, 1};
  std::string_view values;
};

std::size_t side_of(std::size_t elements) {
  return static_cast<std::size_t>(std::cbrt(static_cast<double>(elements) + 0.5));
}

std::optional<Volume> numpy_volume(std::string_view file) {
  const auto header = data::NpyHeader::parse(file);
  if (!header || header->array.type.empty() || header->array.type.starts_with('>')) return std::nullopt;
  Volume volume{header->array.type.substr(1), {1, 1, 1}, file.substr(header->size)};
  for (const std::uint64_t extent : header->array.shape) {
    if (extent == 0) return std::nullopt;
    if (extent > 1) volume.extents = {volume.extents[1], volume.extents[2], extent};
  }
  if (header->fortran) std::swap(volume.extents[0], volume.extents[2]);
  return volume;
}

/// A NumPy array, also as the first member of an uncompressed .npz; or else a cube of raw floats.
std::optional<Volume> volume_in(std::string_view file) {
  const bool zipped = file.starts_with("PK\x03\x04");
  constexpr std::string_view kMagic = data::NpyHeader::kMagic;
  const std::size_t magic = file.substr(0, zipped ? 512 : kMagic.size()).find(kMagic);
  if (magic != std::string_view::npos) return numpy_volume(file.substr(magic));
  const std::size_t side = side_of(file.size() / sizeof(float));
  if (zipped || side == 0 || file.starts_with("\x89HDF") || file.starts_with("\x1f\x8b")) return std::nullopt;
  return Volume{"f4", {side, side, side}, file};
}

class VolumeStage final : public Stage {
 public:
  explicit VolumeStage(std::uint64_t seed) : random_(seed) {}

  Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) override {
    const auto volume = volume_in({reinterpret_cast<const char*>(file.data()), file.size()});
    if (!volume) return Flaw::not_an_array;
    if (volume->type == "f4") return crop<float>(*volume, tensor);
    if (volume->type == "f8") return crop<double>(*volume, tensor);
    if (volume->type == "u1") return crop<std::uint8_t>(*volume, tensor);
    if (volume->type == "i2") return crop<std::int16_t>(*volume, tensor);
    if (volume->type == "u2") return crop<std::uint16_t>(*volume, tensor);
    return Flaw::not_an_array;
  }

 private:
  /// A random box that is as near to a cube as the volume allows, with mean 0 and deviation 1.
  template <class Value>
  Flaw crop(const Volume& volume, std::span<std::byte> tensor) {
    const auto [depth, height, width] = volume.extents;
    if (volume.values.size() / sizeof(Value) / depth / height < width) return Flaw::cut_off;
    const std::size_t room = tensor.size() / sizeof(float);
    Extents box{std::clamp<std::size_t>(side_of(room), 1, depth)};
    const std::size_t plane = room / box[0];
    box[1] = std::clamp<std::size_t>(static_cast<std::size_t>(std::sqrt(plane)), 1, height);
    box[2] = std::min(width, plane / box[1]);
    Extents corner{};
    for (std::size_t axis = 0; axis < 3; ++axis)
      corner.at(axis) = random_() % (volume.extents.at(axis) - box.at(axis) + 1);

    const std::span out(reinterpret_cast<float*>(tensor.data()), box[0] * box[1] * box[2]);
    double sum = 0;
    double squares = 0;
    for (std::size_t line = 0; line < box[0] * box[1]; ++line) {
      const char* in =
          volume.values.data() +
          sizeof(Value) *
              (((corner[0] + line / box[1]) * height + corner[1] + line % box[1]) * width + corner[2]);
      for (std::size_t x = 0; x < box[2]; ++x) {
        Value stored{};
        std::memcpy(&stored, in + x * sizeof(Value), sizeof stored);
        const double value =
            std::abs(static_cast<double>(stored)) < 1e30 ? static_cast<double>(stored) : 0;  // not NaN
        out[line * box[2] + x] = static_cast<float>(value);
        sum += value;
        squares += value * value;
      }
    }
    const double mean = sum / static_cast<double>(out.size());
    const double variance = squares / static_cast<double>(out.size()) - mean * mean;
    const auto scale = static_cast<float>(variance > 1e-30 ? 1 / std::sqrt(variance) : 0);
    for (float& value : out) value = (value - static_cast<float>(mean)) * scale;
    crop_or_pad({}, tensor.subspan(out.size_bytes()));
    return Flaw::none;
  }

  std::mt19937_64 random_;
};

}  // namespace

std::unique_ptr<Stage> make_volume_stage(std::uint64_t seed) {
  return std::make_unique<VolumeStage>(seed);
}

std::string synthetic_volume(std::uint64_t seed, base::Bytes size) {
  constexpr std::size_t kHeader = 128;
  const std::size_t floats = std::max(size, kHeader + sizeof(float)) / sizeof(float) - kHeader / sizeof(float);
  const std::size_t side = side_of(floats);
  const std::size_t depth = floats / side / side;
  std::string file = data::NpyHeader::write("<f4", data::Shape{depth, side, side});
  file.resize(kHeader + depth * side * side * sizeof(float));
  base::Noise noise(seed);
  noise.fill(std::span(file).subspan(kHeader));
  // The exponent's top two bits are made to differ, which keeps the numbers finite and costs one bit in 32.
  for (std::size_t top = kHeader + 3; top < file.size(); top += sizeof(float)) {
    const auto byte = static_cast<unsigned char>(file[top]);
    file[top] = static_cast<char>((byte & 0xbfU) | ((~byte & 0x20U) << 1U));
  }
  return file;
}

}  // namespace stallmap::stages
