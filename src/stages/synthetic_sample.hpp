#pragma once

#include <cstdint>
#include <string>

#include "base/units.hpp"
#include "stages/stage.hpp"

namespace stallmap::stages {

/// About the size of a synthetic_photo(), and of the mean ImageNet file.
inline constexpr base::Bytes kSyntheticPhotoSize = 110 * base::kKiB;

/// A JPEG with enough grain to cost as much to store and decode as a photograph. At the usual size it has 500 x
/// 375 pixels, ImageNet's usual shape.
std::string synthetic_photo(std::uint64_t seed, base::Bytes size = kSyntheticPhotoSize);
/// A zstd frame of text.
std::string synthetic_zstd(std::uint64_t seed, base::Bytes size);
/// A NumPy file of floats.
std::string synthetic_volume(std::uint64_t seed, base::Bytes size);

/// One of those, or random bytes. It has about `size` bytes, and depends on nothing but its arguments.
std::string synthetic_sample(Content content, std::uint64_t seed, base::Bytes size);
/// "jpg", for an image.
std::string suffix_for(Content content);

}  // namespace stallmap::stages
