#include "options/text_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <cerrno>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/files.hpp"

namespace stallmap::options {

std::string normalise_text(std::string bytes) {
  const auto size = static_cast<std::int32_t>(bytes.size());
  std::int32_t mark = 0;
  UErrorCode status = U_ZERO_ERROR;
  // Without a mark the bytes stay as they are, since a path in the file can be in any encoding.
  if (const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), size, &mark, &status)) {
    const icu::LocalUConverterPointer converter(ucnv_open(encoding, &status));
    std::u16string units(bytes.size(), 0);
    char16_t* end = units.data();
    const char* from = bytes.data() + mark;
    // Not flushed, so that half a character at the end, as of a log that was cut off, is left out.
    ucnv_toUnicode(converter.getAlias(), &end, end + units.size(), &from, bytes.data() + size, nullptr, 0,
                   &status);
    if (status > U_ZERO_ERROR)
      throw base::UsageError(fmt::format("cannot read {}; save the file as UTF-8", encoding));
    bytes.clear();
    icu::UnicodeString(0, units.data(), static_cast<std::int32_t>(end - units.data())).toUTF8String(bytes);
  }
  boost::replace_all(bytes, "\r\n", "\n");
  std::ranges::replace(bytes, '\r', '\n');
  boost::replace_all(bytes, "\u00a0", " ");
  return bytes;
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
  std::string text = normalise_text(std::move(bytes));
  if (text.find('\0') != std::string::npos) throw refusal("it is not text; save it as UTF-8");
  if (std::ranges::count(text, '\n') > 5'000'000) throw refusal("it is over the limit of 5 million lines");
  std::size_t start = 0;
  for (std::size_t end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    if (end - start > 4 * base::kMiB) throw refusal("it has a line over the limit of 4 MiB");
  }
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
