#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stallmap::fuzz {
/// One of our parsers, as the property tests and libFuzzer call it.
struct Parser {
  std::string name;
  std::vector<std::string> examples;  ///< which it accepts
  /// Throws a base::Error for bad input. Anything else that it throws is a defect, such as a broken property.
  void (*parse)(const std::string& bytes);
};

const std::vector<Parser>& parsers();

}  // namespace stallmap::fuzz
