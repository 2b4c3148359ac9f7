#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace stallmap::options {

/// A text file as UTF-8 with line feeds, however an editor saved it. `what` completes the phrase "cannot read
/// the ...". Throws a UsageError if it is missing, binary or over `limit`. A pipe will do.
std::string read_text_file(const std::string& path, std::string_view what, base::Bytes limit = base::kMiB);

/// Decodes by the byte-order mark, if there is one. Every line end becomes a line feed, and the no-break spaces
/// of text from a web page become spaces. For under 2 GiB.
std::string normalise_text(std::string bytes);

/// The parts between spaces and tabs.
std::vector<std::string_view> words_in(std::string_view line);

/// Nothing unless all of the text is a finite number.
std::optional<double> number_in(std::string_view text);

}  // namespace stallmap::options
