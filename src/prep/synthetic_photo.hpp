#pragma once

#include <cstdint>
#include <string>

#include "core/units.hpp"

namespace stallmap::prep {

/// About the size of a synthetic_photo(), and of the mean ImageNet file.
inline constexpr core::Bytes kSyntheticPhotoSize = 110 * core::kKiB;

/// A JPEG of 500 x 375 pixels, ImageNet's usual shape, with enough grain to cost as much to store and decode.
std::string synthetic_photo(std::uint64_t seed);

}  // namespace stallmap::prep
