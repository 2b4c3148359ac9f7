// libFuzzer's entry. STALLMAP_FUZZ names the parser; without it, the examples are written to ./PARSER/.
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "fuzz/parsers.hpp"

namespace {

const stallmap::fuzz::Parser& chosen() {
  const auto& all = stallmap::fuzz::parsers();
  const std::string name = stallmap::base::environment_variable("STALLMAP_FUZZ").value_or("");
  if (const auto found = std::ranges::find(all, name, &stallmap::fuzz::Parser::name); found != all.end())
    return *found;
  for (const stallmap::fuzz::Parser& parser : all) {
    std::filesystem::create_directory(parser.name);
    for (std::size_t at = 0; at < parser.examples.size(); ++at)
      std::ofstream(fmt::format("{}/example{}", parser.name, at)) << parser.examples[at];
  }
  std::_Exit(0);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const stallmap::fuzz::Parser& parser = chosen();
  try {
    parser.parse({data, data + size});
  } catch (const stallmap::base::Error&) {
    return 0;
  }
  return 0;
}
