#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/immovable.hpp"

namespace stallmap::data {

/// gzip includes zlib's own framing, which TensorFlow and HDF5 use.
enum class Codec { gzip, zstd };

/// By the first bytes of a stream.
std::optional<Codec> codec_of(std::string_view start);

/// Packs or unpacks a stream. One that is unpacked may be several that were joined.
class Coder : base::Immovable {
 public:
  virtual ~Coder() = default;
  /// Takes from the front of `in` and fills the front of `out`, and shortens both. `ends` tells a packer that
  /// no more input will come. False if the stream is damaged.
  [[nodiscard]] virtual bool code(std::string_view& in, std::span<char>& out, bool ends) = 0;
  /// Whether all that it has taken was whole, and has been given out.
  [[nodiscard]] virtual bool at_end() const = 0;
  /// For another stream.
  virtual void reset() = 0;
};

std::unique_ptr<Coder> make_unpacker(Codec codec);
std::unique_ptr<Coder> make_packer(Codec codec);

}  // namespace stallmap::data
