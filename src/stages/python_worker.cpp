#include "stages/python_worker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stallmap::stages {
namespace {

constexpr const char* kScript =
#include "worker.py.inc"
    ;

enum Status : std::uint64_t { kDone, kRejected, kRaised };

void check(bool succeeded, const char* what) {
  if (!succeeded)
    throw base::MeasurementError(fmt::format("cannot {} a Python worker: {}", what, base::errno_text(errno)));
}

/// Up to `most` bytes from `offset` on.
std::string text_in(const base::FileDescriptor& file, off_t offset, std::size_t most) {
  std::string text(most, '\0');
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(::pread(file.get(), text.data(), most, offset), 0)));
  return text;
}

std::string last_lines(const base::FileDescriptor& file) {
  constexpr off_t kMost = 3000;
  return text_in(file, std::max<off_t>(::lseek(file.get(), 0, SEEK_END) - kMost, 0), kMost);
}

/// Without the launcher's variables, an import of mpi4py cannot join the job. One thread each is what PyTorch
/// gives its workers.
std::vector<std::string> worker_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("OMPI_") && !text.starts_with("PMI")) entries.emplace_back(text);
  }
  for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) {
    if (!base::environment_variable(name)) entries.push_back(std::string(name) + "=1");
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// The child gets `descriptors` as 1, 2, 3 and so on. posix_spawn copies no memory, so it is safe beside RDMA.
pid_t spawn(std::vector<std::string> words, const std::vector<int>& descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // They go by way of higher numbers, or one could overwrite another.
  const int above = std::max(*std::max_element(descriptors.begin(), descriptors.end()), 8) + 1;
  const auto count = static_cast<int>(descriptors.size());
  for (int i = 0; i < count; ++i)
    posix_spawn_file_actions_adddup2(&actions, descriptors[static_cast<std::size_t>(i)], above + i);
  for (int i = 0; i < count; ++i) {
    posix_spawn_file_actions_adddup2(&actions, above + i, 1 + i);
    posix_spawn_file_actions_addclose(&actions, above + i);
  }
  posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  std::vector<std::string> environment = worker_environment();
  pid_t pid = -1;
  const int error = posix_spawnp(&pid, words[0].c_str(), &actions, nullptr, pointers_to(words).data(),
                                 pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw base::UsageError(fmt::format("cannot start {}: {}; give --python the interpreter of your environment",
                                       words[0], base::errno_text(error)));
  return pid;
}

}  // namespace

PythonWorker::PythonWorker(const std::string& module, const std::string& function, const StageOptions& options)
    : name_(module + ":" + function),
      timeout_(options.timeout),
      shared_(::memfd_create("sample", MFD_CLOEXEC)),
      output_(::memfd_create("output", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  check(shared_.valid() && output_.valid() && ::fcntl(output_.get(), F_SETFL, O_APPEND) == 0, "set up");
  check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0, "set up");
  socket_.emplace(ends[0]);
  const base::FileDescriptor its_socket(ends[1]);
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "set up");
  const base::FileDescriptor its_lifeline(ends[0]);
  lifeline_.emplace(ends[1]);
  pid_ = spawn({options.python, "-c", kScript, module, function, options.pickled ? "pickled" : "bytes"},
               {output_.get(), output_.get(), its_socket.get(), shared_.get(), its_lifeline.get()});
  tree_ = ProcessTree(pid_);
}

PythonWorker::~PythonWorker() {
  reap();
}

void PythonWorker::await_start() {
  if (!started_) await_reply();
  started_ = true;
}

void PythonWorker::adopt() const {
  std::array<cpu_set_t, 8> cpus{};
  if (::sched_getaffinity(0, sizeof cpus, cpus.data()) == 0)
    ::sched_setaffinity(pid_, sizeof cpus, cpus.data());
}

void PythonWorker::send(std::span<const std::byte> sample) {
  // A function that prints must not fill the memory.
  if (++calls_ % 256 == 0) check(::ftruncate(output_.get(), 0) == 0, "serve");
  check(::pwrite(shared_.get(), sample.data(), sample.size(), 0) == std::ssize(sample), "pass a sample to");
  const std::uint64_t request = sample.size();
  ::send(socket_.value().get(), &request, sizeof request, MSG_NOSIGNAL);  // the reply shows whether it has died
}

std::optional<base::Bytes> PythonWorker::receive(std::span<std::byte> tensor) {
  const std::optional<base::Bytes> size = await_reply();
  warm_ = warm_ || size.has_value();
  const base::Bytes kept = std::min(size.value_or(0), tensor.size());
  check(::pread(shared_.get(), tensor.data(), kept, 0) == static_cast<ssize_t>(kept), "take a result from");
  crop_or_pad({}, tensor.subspan(kept));
  return size;
}

std::optional<base::Bytes> PythonWorker::await_reply() {
  const base::TimePoint deadline = base::now() + timeout_;
  // A child of the worker can keep the socket open, so the process is looked at too.
  for (pollfd ready{socket_.value().get(), POLLIN, 0}; ::poll(&ready, 1, 100) <= 0;) {
    siginfo_t ended{};
    if (::waitid(P_PID, static_cast<id_t>(pid_), &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0)
      break;
    if (base::now() < deadline) continue;
    ::kill(pid_, SIGUSR2);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    fail(fmt::format("hung: it gave no answer for {}; if it is only slow, raise --timeout",
                     base::format_duration(timeout_)),
         last_lines(output_));
  }
  std::array<std::uint64_t, 3> reply{};
  if (::recv(socket_.value().get(), reply.data(), sizeof reply, MSG_DONTWAIT) != sizeof reply) {
    const int status = reap();
    fail(WIFSIGNALED(status) ? fmt::format("was killed by signal {}{}", WTERMSIG(status),
                                           WTERMSIG(status) == SIGKILL ? ", perhaps for want of memory" : "")
                             : fmt::format("exited with status {}", WEXITSTATUS(status)),
         last_lines(output_));
  }
  const auto [status, size, microseconds] = reply;
  childrens_cpu_ = std::chrono::microseconds(microseconds);
  if (status == kRaised) {
    constexpr std::uint64_t kMost = 6000;
    fail("raised an exception",
         text_in(shared_, static_cast<off_t>(size - std::min(size, kMost)), std::min(size, kMost)));
  }
  return status == kRejected ? std::nullopt : std::optional(size);
}

void PythonWorker::fail(const std::string& what, const std::string& details) {
  reap();
  const std::string message =
      fmt::format("{}the Python worker for {} {}{}{}", started_ ? "" : "while importing, ", name_, what,
                  details.empty() ? "" : "\n", base::trim(details));
  throw base::Error(started_ ? base::ExitStatus::failed : base::ExitStatus::usage, message);
}

int PythonWorker::reap() {
  int status = 0;
  if (pid_ < 0) return status;
  // Some may have left its process group.
  for (const pid_t descendant : descendants_of(pid_)) ::kill(descendant, SIGKILL);
  ::kill(pid_, SIGKILL);
  // Its guardian clears up, and then closes the other end.
  ::shutdown(lifeline_.value().get(), SHUT_WR);
  pollfd cleared{lifeline_.value().get(), POLLIN, 0};
  ::poll(&cleared, 1, 1000);
  // One that is stuck in a dead mount cannot die.
  for (int tries = 0; tries < 500 && ::waitpid(pid_, &status, WNOHANG) == 0; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  pid_ = -1;
  return status;
}

}  // namespace stallmap::stages
