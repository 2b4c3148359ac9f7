#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace stallmap::base {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// "1 rank", "2 ranks". `plural` is for words that take more than an s, as "row was" and "rows were" do.
std::string counted(double count, std::string_view noun, std::string_view plural = {});
template <class Whole, class = std::enable_if_t<std::is_integral_v<Whole>>>
std::string counted(Whole count, std::string_view noun, std::string_view plural = {}) {
  return counted(static_cast<double>(count), noun, plural);
}
std::size_t word_count(std::string_view text);
/// With a capital and a full stop. Not for a clause that begins with a name, such as a host's.
std::string as_sentence(std::string clause);

/// Valid UTF-8 that is safe on a terminal: stray bytes and control characters other than line feeds become
/// \xNN. File names are arbitrary bytes, but HDF5 strings and JSON must be UTF-8.
std::string printable(std::string_view text);
/// In single quotes, as one word for a shell.
std::string shell_quoted(const std::string& text);
/// The same, but only if it needs them.
std::string shell_word(const std::string& text);

/// A URL without the user, password and query that it may have. Other text stays as it is.
std::string without_login(std::string url);

/// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> closest_word(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace stallmap::base
