#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "base/immovable.hpp"
#include "base/units.hpp"

namespace stallmap::data {

/// Why a file, or the rest of it, is of no use. Results files hold these words.
namespace flaw {
inline constexpr const char* kEmpty = "empty";
inline constexpr const char* kCutOff = "cut off";
inline constexpr const char* kDamaged = "damaged";
inline constexpr const char* kLargeGroup = "packed in a piece of over 1 GiB";
}  // namespace flaw

/// Whether it starts as a JPEG or a PNG does.
inline bool is_image(std::string_view content) {
  return content.starts_with("\xff\xd8\xff") || content.starts_with("\x89PNG");
}

/// What a built-in stage works on: a sample's largest image, or else its largest part.
struct Payload {
  std::string_view bytes{};
  std::vector<std::string_view> more_images{};

  void offer(std::string_view part) {
    if (std::pair(is_image(part), part.size()) > std::pair(is_image(bytes), bytes.size()))
      std::swap(bytes, part);
    if (is_image(part)) more_images.push_back(part);
  }
};

struct Unpacked {
  std::vector<Payload> samples{};
  std::shared_ptr<const void> memory{};  ///< keeps them alive
  double stored_bytes = 0;               ///< that they came from
  bool last = true;                      ///< whether the bundle has no more
  const char* flaw = nullptr;
};

/// Samples that have been read, and are still compressed or encoded. Unpacking them is prep, so it is left to
/// the prep threads. One thread at a time may use it.
class Bundle : base::Immovable {
 public:
  virtual ~Bundle() = default;
  /// False while it needs an earlier bundle of its file to be unpacked first. Any thread may ask.
  [[nodiscard]] virtual bool ready() const { return true; }
  /// Works for a few milliseconds, if the format allows that. The result can be empty.
  virtual Unpacked unpack() = 0;
  /// A copy that starts over. `before` is the copy of the bundle before it, if there is one. Any thread may
  /// ask.
  [[nodiscard]] virtual std::shared_ptr<Bundle> again(const Bundle* before) const = 0;
};

}  // namespace stallmap::data
