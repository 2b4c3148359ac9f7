#include "watch/hangs/vital_signs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>

#include "base/text.hpp"
#include "options/text_file.hpp"

namespace stallmap::watch {
namespace {

constexpr base::Seconds kAnswerWait(1.5);
constexpr std::size_t kMostStackBytes = 256 * base::kKiB;

std::vector<double> numbers_in(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string& line : base::split(text, '\n')) {
    for (const std::string_view word : options::words_in(line))
      numbers.push_back(options::number_in(word).value_or(0));
  }
  numbers.resize(std::max<std::size_t>(numbers.size(), 16));
  return numbers;
}

/// What follows the name in /proc/PID/stat.
std::string status_of(const std::string& task) {
  const std::string text = base::read_kernel_file(task + "/stat");
  return std::string(base::trim(std::string_view(text).substr(text.rfind(')') + 1)));
}

/// With that of the children that it has waited for.
double cpu_ticks(const std::string& task) {
  const std::vector<double> fields = numbers_in(status_of(task));
  return fields[11] + fields[12] + fields[13] + fields[14];
}

bool exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

}  // namespace

std::string VitalSigns::process() const {
  return fmt::format("/proc/{}", pid());
}

std::string VitalSigns::main_thread() const {
  const std::int64_t thread = channel_.count(Channel::kThread);
  return fmt::format("{}/task/{}", process(), path_.ends_with(fmt::format("-{}", thread)) ? pid() : thread);
}

void VitalSigns::ask() {
  channel_.put(Channel::kAsked, 1);
  if (!first_asked_) first_asked_ = base::now();
  const base::FileDescriptor question(path_ + ".ask", O_WRONLY | O_NONBLOCK);
  // faulthandler reads frames without the lock, which is safe only where they cannot change.
  if (signalled_ || !frozen() || stopped() || !exists(path_ + ".frozen")) return;
  signalled_ = true;
  for (const std::string& thread : base::names_in(process() + "/task")) {
    if (is_responder(process(), thread)) ::syscall(SYS_tgkill, pid(), std::stoi(thread), SIGRTMAX - 3);
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

void VitalSigns::leave_alone() {
  if (!std::exchange(first_asked_, std::nullopt)) return;
  signalled_ = false;
  channel_.put(Channel::kAsked, 0);
  channel_.put(Channel::kLatestLook, 0);
  for (const char* ending : {".stack", ".dump"}) ::unlink((path_ + ending).c_str());
  std::error_code ignored;
  std::filesystem::resize_file(path_ + ".frozen", 0, ignored);
}

bool VitalSigns::stopped() const {
  return base::lower_case(status_of(process())).starts_with('t');
}

bool VitalSigns::frozen() const {
  return first_asked_ && base::now() - *first_asked_ > kAnswerWait && !exists(path_ + ".stack");
}

std::optional<Look> VitalSigns::blocked_in() const {
  const std::int64_t look = channel_.count(Channel::kLatestLook);
  if (look > 0) return static_cast<Look>(look - 1);
  // Where the kernel does not show the call, it still shows a wait that no signal can break.
  return first_asked_ && status_of(main_thread()).starts_with('D') ? std::optional(Look::read) : std::nullopt;
}

std::string VitalSigns::stack() const {
  if (const auto text = base::read_start(path_ + ".stack", kMostStackBytes)) return base::printable(*text);
  return stack_of_thread(base::read_start(path_ + ".frozen", kMostStackBytes).value_or(""),
                         channel_.count(Channel::kThreadIdent));
}

std::optional<std::string> VitalSigns::dump() const {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path_ + ".dump", error);
  return error ? std::nullopt : base::read_start(path_ + ".dump", 2 * size);
}

double VitalSigns::moved_bytes(bool all_threads) const {
  const std::vector<double> counts =
      numbers_in(base::read_kernel_file((all_threads ? process() : main_thread()) + "/io"));
  return counts[1] + counts[3] + counts[9];
}

double VitalSigns::cpu_seconds() const {
  constexpr std::size_t kMostChildren = 1024;
  double ticks = cpu_ticks(main_thread());
  std::vector<std::string> tasks{main_thread()};
  for (std::size_t at = 0; at < std::min(tasks.size(), kMostChildren); ++at) {
    const std::string children = base::read_kernel_file(tasks[at] + "/children");
    for (const std::string_view child : options::words_in(children)) {
      ticks += cpu_ticks(fmt::format("/proc/{}", child));
      tasks.push_back(fmt::format("/proc/{0}/task/{0}", child));
    }
  }
  return ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

std::string stack_of_thread(const std::string& text, std::int64_t ident) {
  constexpr std::string_view kFile = "  File \"";
  constexpr std::string_view kLine = "\", line ";
  std::string stack;
  bool wanted = false;
  for (const std::string& line : base::split(text, '\n')) {
    const std::size_t number = line.rfind(kLine);
    if (!line.starts_with(' ')) wanted = line.find(fmt::format("0x{:016x}", ident)) != std::string::npos;
    if (wanted && line.starts_with(kFile) && number != std::string::npos &&
        line.find("/stallmap_recorder/") == std::string::npos)
      stack.insert(0, fmt::format("{}:{}\n", line.substr(kFile.size(), number - kFile.size()),
                                  line.substr(number + kLine.size())));
  }
  return base::printable(stack);
}

}  // namespace stallmap::watch
