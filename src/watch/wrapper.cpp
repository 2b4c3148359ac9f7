#include "watch/wrapper.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <map>
#include <optional>
#include <random>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "watch/looker.hpp"
#include "watch/workplace.hpp"

namespace stallmap::watch {
namespace {

using base::Seconds;

/// For the sampler to report a signal, and for which its report stands.
constexpr Seconds kWitnessWait(0.25);
constexpr Seconds kWitnessLife(1);
constexpr Seconds kScanPeriod(0.25);
/// A short job needs its looks soon. A long one has plenty at the slower pace.
constexpr Seconds kEarlyLooks(0.03);
constexpr Seconds kLateLooks(0.1);
constexpr Seconds kEarly(20);

timespec as_timespec(Seconds time) {
  const auto nanoseconds =
      std::chrono::duration_cast<std::chrono::nanoseconds>(std::max(time, Seconds(0))).count();
  return {.tv_sec = nanoseconds / 1'000'000'000, .tv_nsec = nanoseconds % 1'000'000'000};
}

/// All that can be passed on. A background job that uses the terminal stops with its whole group.
sigset_t relayed_signals() {
  sigset_t set;
  sigfillset(&set);
  for (const int own : {SIGTTIN, SIGTTOU}) sigdelset(&set, own);
  return set;
}

class Relay {
 public:
  Relay(pid_t job, int witness) : job_(job), witness_(witness) {}

  void pass_on(int number) {
    asked_to_stop_ = number == SIGTSTP;
    if (!witnessed(number)) {
      ::kill(job_, number);
    } else if (::getpgid(job_) == job_) {
      // It has made a group of its own, as `timeout` does, and so missed what this one got.
      ::kill(-job_, number);
    }
  }

  /// So that a shell sees the job stop. One that was stopped by itself will be continued by itself.
  void follow_stop() {
    if (std::exchange(asked_to_stop_, false)) static_cast<void>(std::raise(SIGSTOP));
  }

 private:
  bool witnessed(int number) {
    for (const base::TimePoint deadline = base::now() + kWitnessWait;;) {
      std::array<double, 2> report{};
      ssize_t got = 0;
      while ((got = ::read(witness_, report.data(), sizeof report)) == sizeof report)
        seen_[static_cast<int>(report[0])] = base::TimePoint(Seconds(report[1]));
      if (const auto node = seen_.extract(number); node && base::now() - node.mapped() < kWitnessLife)
        return true;
      if (got == 0 || base::now() > deadline) return false;
      pollfd ready{.fd = witness_, .events = POLLIN, .revents = 0};
      const timespec limit = as_timespec(deadline - base::now());
      ::ppoll(&ready, 1, &limit, nullptr);
    }
  }

  pid_t job_;
  int witness_;
  bool asked_to_stop_ = false;
  std::map<int, base::TimePoint> seen_;
};

void keep_looking(const std::string& workplace) {
  try {
    Looker looker(workplace);
    // At an even pace, it could always meet the same moment of a step.
    std::minstd_rand chance(std::random_device{}());
    std::uniform_real_distribution<double> spread(0.5, 1.5);
    base::TimePoint idle_until = base::now();
    for (base::TimePoint next_scan = base::now();;) {
      if (base::now() >= next_scan) {
        looker.scan();
        next_scan = base::now() + kScanPeriod;
      }
      if (!looker.has_processes()) idle_until = base::now();
      looker.look(2);
      const Seconds period = !looker.has_processes()             ? kScanPeriod
                             : base::now() - idle_until < kEarly ? kEarlyLooks
                                                                 : kLateLooks;
      std::this_thread::sleep_for(period * spread(chance));
    }
  } catch (const std::exception& error) {
    say(fmt::format("no longer looking at the loader's workers: {}", error.what()));
  }
}

[[noreturn]] void be_sampler(pid_t job, int from_wrapper, int to_wrapper, const std::string& workplace,
                             const std::function<void(JobLink&)>& sample) {
  // So that a signal for the wrapper by name does not reach its witness too.
  ::prctl(PR_SET_NAME, "watch-sampler");
  const base::FileDescriptor nothing("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(nothing.get(), stream);
  JobLink link(job, from_wrapper, to_wrapper);
  try {
    sample(link);
  } catch (const std::exception& error) {
    say(fmt::format("the sampler has stopped, and the job goes on: {}", error.what()));
  }
  if (!link.wrapper_lives()) remove_workplace(workplace);
  std::_Exit(0);
}

[[noreturn]] void end_like(int status) {
  if (WIFSIGNALED(status)) {
    const rlimit no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);
    ::prctl(PR_SET_DUMPABLE, 0);
    static_cast<void>(std::signal(WTERMSIG(status), SIG_DFL));
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WTERMSIG(status));
    ::pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
    static_cast<void>(std::raise(WTERMSIG(status)));
  }
  std::_Exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

/// Whether the sampler has ended.
bool reap_sampler(pid_t sampler) {
  int status = 0;
  if (sampler < 0) return true;
  if (::waitpid(sampler, &status, WNOHANG) == 0) return false;
  if (WIFSIGNALED(status))
    say(fmt::format("the sampler was ended by signal {}; the job goes on, unwatched", WTERMSIG(status)));
  return true;
}

void await_sampler(pid_t sampler, Seconds patience) {
  const sigset_t signals = relayed_signals();
  for (const base::TimePoint deadline = base::now() + patience; !reap_sampler(sampler);) {
    if (base::now() > deadline) {
      say("gave up waiting for the results to be written; the output's file system may hang");
      ::kill(sampler, SIGKILL);
      return;
    }
    const timespec limit = as_timespec(deadline - base::now());
    ::sigtimedwait(&signals, nullptr, &limit);
  }
}

}  // namespace

JobLink::JobLink(pid_t job, int from_wrapper, int to_wrapper)
    : job_(job), from_wrapper_(from_wrapper), signalled_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  std::thread([to_wrapper, signalled = signalled_] {
    const sigset_t signals = relayed_signals();
    while (true) {
      const int number = ::sigwaitinfo(&signals, nullptr);
      if (number < 0 || number == SIGPIPE) continue;
      const std::array report{static_cast<double>(number), base::now().time_since_epoch().count()};
      [[maybe_unused]] const ssize_t written = ::write(to_wrapper, report.data(), sizeof report);
      if (number == SIGTERM || number == SIGINT || number == SIGHUP) ::eventfd_write(signalled, 1);
    }
  }).detach();
}

bool JobLink::sleep(Seconds limit) {
  std::array<pollfd, 2> ready{{{.fd = ended_ ? -1 : from_wrapper_, .events = POLLIN, .revents = 0},
                               {.fd = signalled_, .events = POLLIN, .revents = 0}}};
  const bool had_ended = ended_;
  const timespec time = as_timespec(limit);
  ::ppoll(ready.data(), ready.size(), &time, nullptr);
  if (ready[0].revents != 0) {
    ended_ = ::read(from_wrapper_, &exit_status_, sizeof exit_status_) == sizeof exit_status_;
    if (!ended_) from_wrapper_ = -1;
  }
  if (from_wrapper_ < 0) {
    // Where nothing reaps orphans, one that has ended stays a zombie.
    const std::string state = base::read_kernel_file(fmt::format("/proc/{}/stat", job_));
    ended_ = state.empty() || state.compare(state.rfind(')'), 3, ") Z") == 0;
  }
  eventfd_t count = 0;
  const bool signalled = ready[1].revents != 0 && ::eventfd_read(signalled_, &count) == 0;
  hurried_ = hurried_ || (signalled && had_ended);
  return signalled;
}

void run_unwatched(const std::vector<std::string>& command) {
  std::vector<std::string> words = command;
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  ::execvp(pointers.front(), pointers.data());
  const int error = errno;
  say(fmt::format("cannot run {}: {}", command.front(), base::errno_text(error)));
  std::_Exit(error == ENOENT ? 127 : 126);
}

void run_wrapped(const std::vector<std::string>& command, const std::string& workplace,
                 const std::function<void(JobLink&)>& sample, Seconds patience) {
  const sigset_t signals = relayed_signals();
  sigset_t inherited;
  ::pthread_sigmask(SIG_BLOCK, &signals, &inherited);
  const auto on_children = std::signal(SIGCHLD, SIG_DFL);
  const pid_t job = ::fork();
  if (job <= 0) {
    if (job == 0) {
      const auto others = base::environment_variable("PYTHONPATH");
      ::setenv("PYTHONPATH", (workplace + (others ? ":" + *others : "")).c_str(), 1);
    } else {
      say("cannot start another process, so the job runs unwatched: " + base::errno_text(errno));
      remove_workplace(workplace);
    }
    static_cast<void>(std::signal(SIGCHLD, on_children));
    ::pthread_sigmask(SIG_SETMASK, &inherited, nullptr);
    run_unwatched(command);
  }

  const base::FileDescriptor in_use(workplace, O_RDONLY | O_DIRECTORY);
  ::flock(in_use.get(), LOCK_SH | LOCK_NB);
  std::array<int, 2> ending{-1, -1};
  std::array<int, 2> witness{-1, -1};
  const bool piped =
      ::pipe2(ending.data(), O_CLOEXEC) == 0 && ::pipe2(witness.data(), O_CLOEXEC | O_NONBLOCK) == 0;
  pid_t sampler = piped ? ::fork() : -1;
  if (sampler == 0) {
    ::close(ending[1]);
    be_sampler(job, ending[0], witness[1], workplace, sample);
  }
  if (sampler < 0) say("cannot start the sampler, so the job runs unwatched: " + base::errno_text(errno));
  ::close(witness[1]);
  try {
    std::thread(keep_looking, workplace).detach();
  } catch (const std::system_error& error) {
    say(fmt::format("cannot look at the loader's workers: {}", error.what()));
  }

  Relay relay(job, witness[0]);
  int status = 0;
  for (bool stopped = false;;) {
    if (::waitpid(job, &status, WNOHANG | WUNTRACED | WCONTINUED) != 0) {
      if (!WIFSTOPPED(status) && !WIFCONTINUED(status)) break;
      stopped = WIFSTOPPED(status);
    }
    if (stopped) relay.follow_stop();
    siginfo_t about{};
    const int number = ::sigwaitinfo(&signals, &about);
    if (number == SIGCHLD && reap_sampler(sampler)) sampler = -1;
    // A write of the wrapper's own can raise a signal too.
    if (number > 0 && number != SIGCHLD && about.si_pid != ::getpid()) relay.pass_on(number);
  }
  const int exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  if (::write(ending[1], &exit_status, sizeof exit_status) > 0) await_sampler(sampler, patience);
  remove_workplace(workplace);
  end_like(status);
}

}  // namespace stallmap::watch
