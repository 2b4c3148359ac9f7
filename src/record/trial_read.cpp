#include "record/trial_read.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/files.hpp"

#include "base/units.hpp"
#include "record/schema.hpp"

namespace stallmap::record {
namespace {

constexpr const char* kWord = "--trial-read";

constexpr const char* kImage = "<end of image>";
constexpr const char* kMessage = "<end of message>";

/// The words that start this program again; none if it serves no trials.
std::vector<std::string>& own_command() {
  static std::vector<std::string> command;
  return command;
}

}  // namespace

void serve_trial_reads(const std::vector<std::string>& words) {
  if (words.size() != 3 || words[1] != kWord) {
    // If ld.so was told to start the program, then /proc/self/exe is ld.so, and its own words come first.
    std::vector<std::string>& command = own_command();
    std::ifstream line("/proc/self/cmdline");
    for (std::string word; std::getline(line, word, '\0');) command.push_back(word);
    command.resize(std::max(command.size(), words.size()) - words.size() + 1);
    command.front() = "/proc/self/exe";
    return;
  }
  ::prctl(PR_SET_DUMPABLE, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The answer is an image or a message, and then a mark that says which, and that it is whole.
  std::string answer;
  try {
    rlimit usual{};
    ::getrlimit(RLIMIT_CPU, &usual);
    const rlimit limit{std::min<rlim_t>(3 + std::filesystem::file_size(words[2]) / base::kMiB, usual.rlim_cur),
                       usual.rlim_max};
    ::setrlimit(RLIMIT_CPU, &limit);
    const RunRecord record = load(words[2]);
    ::setrlimit(RLIMIT_CPU, &usual);
    answer = encode(record, nullptr) + kImage;
  } catch (const std::exception& error) {
    answer = error.what() + std::string(kMessage);
  }
  ::_exit(base::FileDescriptor(STDOUT_FILENO).write_all(answer));
}

std::optional<RunRecord> trial_read(const std::string& path) {
  if (own_command().empty()) return std::nullopt;
  std::array<int, 2> ends{-1, -1};
  int error = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno;
  const base::FileDescriptor hears(ends[0]);
  base::FileDescriptor speaks(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, speaks.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  std::vector<std::string> words = own_command();
  words.insert(words.end(), {kWord, path});
  std::vector<char*> pointers(words.size() + 1, nullptr);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  pid_t child = -1;
  if (error == 0) error = ::posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw base::UsageError("cannot start a process to read the file: " + base::errno_text(error));
  static_cast<void>(speaks.close());
  std::string answer;
  std::string piece(base::kMiB, '\0');
  for (ssize_t got = 0; (got = TEMP_FAILURE_RETRY(::read(hears.get(), piece.data(), piece.size()))) > 0;)
    answer.append(piece, 0, static_cast<std::size_t>(got));
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  const auto takes = [&](std::string_view mark) {
    return answer.ends_with(mark) && (answer.resize(answer.size() - mark.size()), true);
  };
  if (takes(kImage)) return decode(std::move(answer));
  if (takes(kMessage)) throw base::UsageError(answer);
  if (WIFEXITED(status))
    throw base::UsageError("the process that reads " + path + " ended with status " +
                           std::to_string(WEXITSTATUS(status)));
  throw base::UsageError(path +
                         (WTERMSIG(status) == SIGKILL
                              ? " is damaged, or too large for this machine's memory: its reader was killed"
                              : " is damaged: HDF5 crashes or hangs on it"));
}

}  // namespace stallmap::record
