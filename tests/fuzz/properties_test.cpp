#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "fuzz/parsers.hpp"

namespace stallmap::fuzz {
namespace {

std::string mutated(std::string bytes, std::mt19937& random) {
  constexpr std::array kPieces{"[",
                               "]",
                               ",",
                               "-",
                               "\n",
                               "\r",
                               "\"",
                               "\\",
                               "=",
                               ":",
                               ";",
                               "#",
                               " ",
                               "0",
                               "9",
                               ".",
                               "99999999999999999999",
                               "1e308",
                               "nan",
                               "-1",
                               "&a ",
                               "*a",
                               "{",
                               "\xff",
                               "\xc2\xa0"};
  const auto below = [&](std::size_t count) { return static_cast<std::size_t>(random()) % count; };
  for (std::size_t edits = 1 + below(3); edits > 0; --edits) {
    const std::size_t at = below(bytes.size() + 1);
    switch (below(5)) {
      case 0:
        bytes.erase(at, 1 + below(8));
        break;
      case 1:
        bytes.resize(at);
        break;
      case 2:
        bytes.replace(at, 1, 1, static_cast<char>(below(256)));
        break;
      case 3:
        bytes.insert(at, bytes.substr(below(bytes.size() + 1), below(40)));
        break;
      default:
        bytes.insert(at, kPieces.at(below(kPieces.size())));
    }
  }
  return bytes;
}

class EveryParser : public testing::TestWithParam<std::size_t> {};

TEST_P(EveryParser, TakesItsExamplesAndTakesOrRefusesTheirMutations) {
  const Parser& parser = parsers().at(GetParam());
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases every time
  for (const std::string& example : parser.examples) {
    ASSERT_NO_THROW(parser.parse(example)) << example;
    for (int turn = 0; turn < 1500; ++turn) {
      const std::string bytes = mutated(example, random);
      try {
        parser.parse(bytes);
      } catch (const base::Error& error) {
        ASSERT_STRNE(error.what(), "");
      } catch (const std::exception& error) {
        FAIL() << error.what() << ", on:\n" << base::printable(bytes);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryParser, testing::Range<std::size_t>(0, parsers().size()),
                         [](const auto& which) { return parsers().at(which.param).name; });

}  // namespace

}  // namespace stallmap::fuzz
