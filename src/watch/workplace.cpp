#include "watch/workplace.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "watch/recorder_files.hpp"

namespace stallmap::watch {
namespace {

namespace fs = std::filesystem;

/// 0 or errno.
int write_recorder(const fs::path& folder) {
  for (const auto& [name, text] : recorder_files()) {
    std::error_code ignored;
    fs::create_directories((folder / name).parent_path(), ignored);
    const base::FileDescriptor file(folder / name, O_WRONLY | O_CREAT | O_EXCL);
    if (const int error = file.valid() ? file.write_all(text) : file.error(); error != 0) return error;
  }
  return 0;
}

}  // namespace

std::string make_workplace(const std::optional<std::string>& parent) {
  const std::vector<std::string> places =
      parent
          ? std::vector{*parent}
          : std::vector<std::string>{"/dev/shm", base::environment_variable("TMPDIR").value_or("/tmp"), "/tmp"};
  std::string problem;
  for (const std::string& place : places) {
    std::error_code ignored;
    std::string folder = fs::absolute(place, ignored) / "stallmap-watch-XXXXXX";
    if (folder.find(':') != std::string::npos) {
      problem = fmt::format("{} has a colon, which PYTHONPATH cannot hold", place);
      continue;
    }
    const bool made = ::mkdtemp(folder.data()) != nullptr;
    const int error = made ? write_recorder(folder) : errno;
    if (error == 0) return folder;
    if (made) remove_workplace(folder);
    problem = fmt::format("cannot write the recorder into {}: {}", place, base::errno_text(error));
  }
  throw base::UsageError(problem + "; give --scratch a folder on the node");
}

void remove_workplace(const std::string& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

void say(const std::string& text) {
  static_cast<void>(std::fputs(("stallmap: " + base::printable(text) + "\n").c_str(), stderr));
}

}  // namespace stallmap::watch
