#include "watch/looker.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/text.hpp"

namespace stallmap::watch {
namespace {

constexpr std::size_t kMostThreads = 16;

bool among(long number, std::initializer_list<long> numbers) {
  return std::ranges::find(numbers, number) != numbers.end();
}

// Arm has only the newer forms of these calls.
#ifdef SYS_open
#define STALLMAP_OLD_OPENS \
  SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir, SYS_unlink, SYS_rename,
#define STALLMAP_OLD_POLLS SYS_poll, SYS_epoll_wait,
#else
#define STALLMAP_OLD_OPENS
#define STALLMAP_OLD_POLLS
#endif

/// The job's thread numbers are another namespace's if it runs in a container of its own.
std::string thread_folder(const std::string& process, std::int64_t own_number, bool is_first) {
  return is_first ? process : fmt::format("{}/task/{}", process, own_number);
}

/// A data set with threads of its own waits for them, and they for storage.
Look look_at_helpers(const std::string& process) {
  std::vector<std::string> threads = base::names_in(process + "/task");
  threads.resize(std::min(threads.size(), kMostThreads));
  for (const std::string& thread : threads) {
    const auto look =
        look_at(base::read_kernel_file(fmt::format("{}/task/{}/syscall", process, thread)), process);
    if (look && look != Look::elsewhere && !is_responder(process, thread)) return *look;
  }
  return Look::elsewhere;
}

}  // namespace

bool is_responder(const std::string& process, const std::string& thread) {
  return base::read_kernel_file(fmt::format("{}/task/{}/comm", process, thread)) == "stallmap";
}

std::optional<Look> look_at(const std::string& call, const std::string& process) {
  const std::vector<std::string> words = base::split(call, ' ');
  if (words.size() < 3) return std::nullopt;
  const long number = std::strtol(words[0].c_str(), nullptr, 10);
  // Outside any call it waits for a page, as of a mapped file.
  if (number < 0 || among(number, {SYS_io_getevents, SYS_io_uring_enter, SYS_readahead, SYS_fadvise64}))
    return Look::read;
  if (among(number,
            {STALLMAP_OLD_OPENS SYS_openat, SYS_newfstatat, SYS_fstat, SYS_statx, SYS_faccessat, SYS_readlinkat,
             SYS_getdents64, SYS_close, SYS_flock, SYS_mkdirat, SYS_unlinkat, SYS_renameat2}))
    return Look::open;
  if (among(number, {STALLMAP_OLD_POLLS SYS_ppoll, SYS_epoll_pwait, SYS_recvfrom, SYS_recvmsg, SYS_connect})) {
    // A poll does not say what it waits for, so a process with no socket of its own waits for something else.
    const auto is_remote = [&](const std::string& descriptor) {
      std::array<char, 16> protocol{};
      const std::string path = process + "/fd/" + descriptor;
      return ::getxattr(path.c_str(), "system.sockprotoname", protocol.data(), protocol.size()) > 0 &&
             std::string_view(protocol.data()).starts_with("TCP");
    };
    return std::ranges::any_of(base::names_in(process + "/fd"), is_remote) ? Look::socket : Look::elsewhere;
  }
  if (!among(number, {SYS_read, SYS_pread64, SYS_readv, SYS_preadv, SYS_preadv2, SYS_lseek, SYS_ioctl,
                      SYS_write, SYS_pwrite64, SYS_writev, SYS_fsync, SYS_fdatasync}))
    return Look::elsewhere;
  std::error_code ignored;
  const std::string target = std::filesystem::read_symlink(
      fmt::format("{}/fd/{}", process, std::strtol(words[1].c_str(), nullptr, 16)), ignored);
  if (target.starts_with("socket:")) return Look::socket;
  if (target.empty()) return std::nullopt;
  return target.starts_with('/') && (!target.starts_with("/dev/") || target.starts_with("/dev/shm/"))
             ? Look::read
             : Look::elsewhere;
}

void Looker::scan() {
  for (const std::string& name : base::names_in(folder_)) {
    const bool is_worker = is_channel(name, "worker");
    if (processes_.contains(name) || !(is_worker || is_channel(name, "trainer") || is_channel(name, "pulse")))
      continue;
    Process process{.channel = std::make_unique<Channel>(folder_ + "/" + name), .trainer = name};
    if (is_worker) {
      const std::string space = name.substr(name.find('-'), name.rfind('-') - name.find('-'));
      process.trainer = fmt::format("trainer{}-{}", space, process.channel->count(Channel::kParent));
    }
    processes_.emplace(name, std::move(process));
  }
  for (auto at = processes_.begin(); at != processes_.end();) {
    at->second.pid = at->second.channel->owner();
    if (at->second.pid == 0 && at->first != at->second.trainer) remove_channel(folder_ + "/" + at->first);
    at = at->second.pid == 0 ? processes_.erase(at) : std::next(at);
  }
}

void Looker::look(int most) {
  auto at = processes_.upper_bound(last_);
  for (std::size_t tried = 0; tried < processes_.size() && most > 0; ++tried, ++at) {
    if (at == processes_.end()) at = processes_.begin();
    const auto& [name, process] = *at;
    const bool asked = process.channel->count(Channel::kAsked) > 0;
    const std::int64_t thread = process.channel->count(asked ? Channel::kThread : Channel::kFetching);
    const auto trainer = processes_.find(process.trainer);
    if (thread == 0 || (trainer == processes_.end() && !asked)) continue;
    --most;
    last_ = name;
    const std::string folder = fmt::format("/proc/{}", process.pid);
    const bool is_first = name.ends_with(fmt::format("-{}", thread));
    const std::string call = base::read_kernel_file(thread_folder(folder, thread, is_first) + "/syscall");
    std::optional<Look> look = look_at(call, folder);
    // The training process has threads that always wait on sockets.
    if (name != process.trainer && call.starts_with(fmt::format("{} ", SYS_futex)))
      look = look_at_helpers(folder);
    if (asked) process.channel->put(Channel::kLatestLook, look ? static_cast<double>(*look) + 1 : 0);
    if (look && trainer != processes_.end() && process.channel->count(Channel::kFetching) != 0)
      trainer->second.channel->add_one(Channel::kLooks + static_cast<std::size_t>(*look));
  }
}

}  // namespace stallmap::watch
