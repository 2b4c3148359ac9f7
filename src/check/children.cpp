#include "check/children.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "record/schema.hpp"
#include "session/local_progress.hpp"
#include "world/signals.hpp"

namespace stallmap::check {
namespace {

class Child : base::Immovable {
 public:
  explicit Child(const Task& task)
      : results_(::memfd_create("stallmap", MFD_CLOEXEC | MFD_ALLOW_SEALING)),
        pid_(results_.valid() ? ::fork() : -1) {
    if (pid_ < 0) throw base::MeasurementError("cannot start a process: " + base::errno_text(errno));
    if (pid_ == 0) serve(task);
  }
  ~Child() {
    if (!ended()) ::kill(pid_, SIGKILL);
  }

  [[nodiscard]] bool delivered() const { return (::fcntl(results_.get(), F_GET_SEALS) & F_SEAL_GROW) != 0; }
  bool ended() { return ended_ = ended_ || ::waitpid(pid_, &status_, WNOHANG) != 0; }
  Outcome outcome() {
    // A child's own watchdog ends it with that status.
    if (!delivered())
      return {.hung = !ended() || (WIFEXITED(status_) &&
                                   WEXITSTATUS(status_) == static_cast<int>(base::ExitStatus::failed))};
    const auto size = static_cast<std::size_t>(::lseek(results_.get(), 0, SEEK_END));
    return {
        record::decode(base::read_start("/proc/self/fd/" + std::to_string(results_.get()), size).value_or(""))};
  }

 private:
  [[noreturn]] void serve(const Task& task) const {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const std::string& name : base::names_in("/proc/self/fd")) {
      if (const int file = std::stoi(name); file != results_.get()) ::close(file);
    }
    for (int stream = 0; stream < 3; ++stream) ::open("/dev/null", O_RDWR);
    try {
      if (results_.write_all(record::encode(task(), nullptr)) == 0)
        ::fcntl(results_.get(), F_ADD_SEALS, F_SEAL_GROW);
    } catch (const std::exception&) {
      std::_Exit(EXIT_FAILURE);
    }
    std::exit(EXIT_SUCCESS);  // NOLINT(concurrency-mt-unsafe): the results are delivered by now
  }

  base::FileDescriptor results_;
  pid_t pid_;
  bool ended_ = false;
  int status_ = 0;
};

void await(base::Seconds limit, const std::function<bool()>& done) {
  for (const base::TimePoint end = base::now() + limit; !done() && base::now() < end;) {
    if (const auto signal = world::take_stop_signal())
      throw base::Error(base::ExitStatus::interrupted, "stopped by " + *signal);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace

std::vector<Outcome> run_in_children(const std::vector<Task>& tasks, base::Seconds limit, const char* step,
                                     base::Seconds expected) {
  std::deque<Child> children;
  for (const Task& task : tasks) children.emplace_back(task);
  session::LocalProgress progress(step);
  await(limit, [&] {
    progress.advance(expected.count() > 0 ? progress.elapsed() / expected : NAN);
    return std::ranges::all_of(children, [](Child& child) { return child.delivered() || child.ended(); });
  });
  // What comes next should find the GPUs' memory free.
  await(std::chrono::seconds(3), [&] {
    return std::ranges::all_of(children, [](Child& child) { return !child.delivered() || child.ended(); });
  });
  std::vector<Outcome> outcomes;
  outcomes.reserve(children.size());
  for (Child& child : children) outcomes.push_back(child.outcome());
  return outcomes;
}

}  // namespace stallmap::check
