#include "watch/workplace.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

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

constexpr const char* kNameStart = "stallmap-watch-";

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

/// A wrapper that was killed with its sampler leaves its folder. One that lives holds a lock on it.
void remove_abandoned(const std::string& place) {
  constexpr auto kLeastAge = std::chrono::minutes(10);
  for (const std::string& name : base::names_in(place)) {
    if (!name.starts_with(kNameStart)) continue;
    const std::string folder = fs::path(place) / name;
    const base::FileDescriptor lock(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    struct stat status {};
    const bool is_ours = lock.valid() && ::fstat(lock.get(), &status) == 0 && status.st_uid == ::geteuid() &&
                         ::access((folder + "/stallmap_recorder").c_str(), F_OK) == 0;
    const auto age = std::chrono::system_clock::now() - std::chrono::system_clock::from_time_t(status.st_mtime);
    if (is_ours && age > kLeastAge && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) remove_workplace(folder);
  }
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
    std::string folder = fs::absolute(place, ignored) / (std::string(kNameStart) + "XXXXXX");
    if (folder.find(':') != std::string::npos) {
      problem = fmt::format("{} has a colon, which PYTHONPATH cannot hold", place);
      continue;
    }
    // A folder that the user names may be shared by nodes, whose locks need not see each other.
    if (place == "/dev/shm") remove_abandoned(place);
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
