#include "options/text_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/files.hpp"

namespace stallmap::options {
namespace {

void append_utf8(std::string& text, char32_t code) {
  const unsigned tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<unsigned, 4> kLead{0, 0xc0, 0xe0, 0xf0};
  text.push_back(static_cast<char>(kLead.at(tail) | code >> (6 * tail)));
  for (unsigned left = tail; left-- > 0;)
    text.push_back(static_cast<char>(0x80U | (code >> (6 * left) & 0x3fU)));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) {
    const auto byte = [&](bool second) -> char32_t {
      return static_cast<unsigned char>(bytes[second ? at + 1 : at]);
    };
    return byte(!big_endian) << 8U | byte(big_endian);
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if (code >> 10U == 0x36 && at + 3 < bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3ffU) << 10U | (unit(at) & 0x3ffU));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) return std::string(bytes.substr(3));
  if (bytes.starts_with("\xff\xfe")) return from_utf16(bytes.substr(2), false);
  if (bytes.starts_with("\xfe\xff")) return from_utf16(bytes.substr(2), true);
  return std::string(bytes);
}

}  // namespace

std::string normalise_text(std::string_view bytes) {
  std::string text;
  char previous = 0;
  for (const char letter : to_utf8(bytes)) {
    if (letter != '\n' || previous != '\r') text.push_back(letter == '\r' ? '\n' : letter);
    previous = letter;
  }
  return text;
}

std::string read_text_file(const std::string& path, std::string_view what, base::Bytes limit) {
  const auto refusal = [&](const std::string& why) {
    return base::UsageError(fmt::format("cannot read the {} {}: {}", what, path, why));
  };
  const base::FileDescriptor file(path, O_RDONLY);
  if (!file.valid()) throw refusal(base::errno_text(file.error()));
  std::string bytes;
  std::array<char, 64 * base::kKiB> block{};
  for (ssize_t got = 0; (got = ::read(file.get(), block.data(), block.size())) != 0;) {
    if (got < 0 && errno != EINTR) throw refusal(base::errno_text(errno));
    if (got > 0) bytes.append(block.data(), static_cast<std::size_t>(got));
    if (bytes.size() > limit) throw refusal("it is over the limit of " + base::format_size(limit));
  }
  std::string text = normalise_text(bytes);
  if (text.find('\0') != std::string::npos) throw refusal("it is not text; save it as UTF-8");
  if (std::ranges::count(text, '\n') > 5'000'000) throw refusal("it is over the limit of 5 million lines");
  std::size_t start = 0;
  for (std::size_t end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    if (end - start > 4 * base::kMiB) throw refusal("it has a line over the limit of 4 MiB");
  }
  return text;
}

std::string with_plain_spaces(std::string text) {
  if (text.find("\u00a0") == std::string::npos) return text;
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_no_break = text.compare(at, 2, "\u00a0") == 0;
    text[kept++] = is_no_break ? ' ' : text[at];
    at += is_no_break ? 1 : 0;
  }
  text.resize(kept);
  return text;
}

std::vector<std::string_view> words_in(std::string_view line) {
  std::vector<std::string_view> words;
  for (std::size_t at = 0; (at = line.find_first_not_of(" \t", at)) != std::string_view::npos;
       at += words.back().size())
    words.push_back(line.substr(at, line.find_first_of(" \t", at) - at));
  return words;
}

std::optional<double> number_in(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() && std::isfinite(value) ? std::optional(value)
                                                                                          : std::nullopt;
}

}  // namespace stallmap::options
