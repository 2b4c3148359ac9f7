#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/data/bundle.hpp"
#include "io/data/ranges.hpp"

namespace stallmap::data {

/// Writes whole samples for Python's pickle.loads(), in protocol 5. A file's bytes only ever become values.
class Pickler {
 public:
  void none() { out_ += 'N'; }
  void boolean(bool value) { out_ += value ? '\x88' : '\x89'; }
  void integer(std::int64_t value) { put("\x8a\x08", value); }
  void natural(std::uint64_t value) {
    put("\x8a\x09", value);
    out_ += '\0';
  }
  void real(double value) { put("G", __builtin_bswap64(std::bit_cast<std::uint64_t>(value))); }
  void bytes(std::string_view value) { put("\x8e", value.size()).append(value); }
  void text(std::string_view value) { put("\x8d", value.size()).append(value); }
  /// `type` is NumPy's, as "<f4".
  void array(std::string_view type, std::span<const std::uint64_t> shape, std::string_view values) {
    begin_call("numpy", "ndarray");
    begin_list();
    for (const std::uint64_t extent : shape) natural(extent);
    end_list();
    text(type);
    put("\x96", values.size()).append(values);
    end_call();
  }

  void begin_list() { out_ += "]("; }
  void end_list() { out_ += 'e'; }
  /// Keys and values follow in turn.
  void begin_dict() { out_ += "}("; }
  void end_dict() { out_ += 'u'; }
  /// The arguments follow.
  void begin_call(const char* module, const char* function) {
    out_.append("c").append(module).append("\n").append(function).append("\n(");
  }
  void end_call() { out_ += "tR"; }

  void end_sample() { ends_.push_back((out_ += '.').size()); }
  /// Replaces the payloads by the samples that were written.
  void move_into(Unpacked& unpacked) {
    const auto all = std::make_shared<const std::string>(std::exchange(out_, {}));
    unpacked.memory = all;
    unpacked.samples.clear();
    std::size_t start = 0;
    for (const std::size_t end : std::exchange(ends_, {})) {
      unpacked.samples.push_back({std::string_view(*all).substr(start, end - start)});
      start = end;
    }
  }
  /// Ends a lone sample.
  Piece finish() {
    const auto all = std::make_shared<const std::string>(std::move(out_ += '.'));
    return {*all, all};
  }

 private:
  template <class Number>
  std::string& put(std::string_view code, Number number) {
    static_assert(std::endian::native == std::endian::little && sizeof number == 8);
    return out_.append(code).append(reinterpret_cast<const char*>(&number), sizeof number);
  }

  std::string out_;
  std::vector<std::size_t> ends_;
};

}  // namespace stallmap::data
