#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "base/installation.hpp"
#include "html/html.hpp"

namespace stallmap::html {
namespace {

/// The Python package draws the page. The program beside this one starts it with the right interpreter.
base::ExitStatus draw(const session::Features& /*features*/, const options::Settings& settings) {
  const std::filesystem::path beside = base::program_folder() / "stallmap-html";
  // An installer that links the program from its cache puts this one on PATH only.
  std::vector<std::string> words{std::filesystem::exists(beside) ? beside : beside.filename()};
  for (const char* name : {"output", "title"}) {
    if (const auto value = settings.text(name)) words.push_back(fmt::format("--{}={}", name, *value));
  }
  if (settings.flag("replace").value_or(false) || settings.flag("force").value_or(false))
    words.emplace_back("--replace");
  words.emplace_back("--");
  std::istringstream files(settings.text("FILE...").value());
  for (std::string file; std::getline(files, file, '\0');) words.push_back(file);

  std::vector<char*> pointers(words.size() + 1, nullptr);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  ::execvp(pointers.front(), pointers.data());
  const std::string cause = std::generic_category().message(errno);
  throw base::UsageError(
      fmt::format("cannot start {}: {}; install stallmap again, or copy its whole tree and not the "
                  "program alone",
                  words.front(), cause));
}

}  // namespace

session::Feature feature() {
  return {.command = {.name = "html",
                      .summary = "Write the results as one web page that works offline",
                      .operands = {"FILE..."},
                      .examples = {"stallmap html results.h5 --output page.html",
                                   "stallmap html before.h5 after.h5 --output change.html",
                                   "stallmap html nightly/ --output trends.html"},
                      .groups = {{"Options",
                                  {{"output", "PAGE.html",
                                    "Write the page to this file. Default: the name of the last FILE with "
                                    ".html, in this folder."},
                                   {"title", "TEXT", "Give the page this heading, such as the cluster's name."},
                                   {"replace", "", "Replace a file that is not an earlier page."},
                                   {"force", "", "The same as --replace."}}}},
                      .notes = {"FILE is a results file, or a folder of them.",
                                "Two runs give a before-and-after "
                                "page, and more give trends."}},
          .offline = draw};
}

}  // namespace stallmap::html
