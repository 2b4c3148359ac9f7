// slow_fs FOLDER MOUNT_POINT READ_US OPEN_US PAUSE_US PAUSE_EVERY
//
// Shows a folder read-only, with a delay in every read and every open. Any number of them can wait at once, so
// this is latency and not bandwidth. Every PAUSE_EVERY-th open also stops all reads for a while, as a busy
// server does.
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <fuse.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <string>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

struct Server {
  std::string folder;
  microseconds read_delay;
  microseconds open_delay;
  microseconds pause;
  long pause_every;
  std::atomic<long> opens = 0;
  std::atomic<Clock::time_point> paused_until{};
};

Server& server() {
  return *static_cast<Server*>(fuse_get_context()->private_data);
}

void* start(fuse_conn_info* /*connection*/, fuse_config* config) {
  config->entry_timeout = config->attr_timeout = 3600;
  config->direct_io = 1;
  return &server();
}

int describe(const char* path, struct stat* status, fuse_file_info* /*file*/) {
  return ::stat((server().folder + path).c_str(), status) == 0 ? 0 : -errno;
}

int list(const char* path, void* names, fuse_fill_dir_t add, off_t /*offset*/, fuse_file_info* /*file*/,
         fuse_readdir_flags /*flags*/) {
  DIR* folder = ::opendir((server().folder + path).c_str());
  if (folder == nullptr) return -errno;
  while (const dirent* entry = ::readdir(folder)) add(names, entry->d_name, nullptr, 0, fuse_fill_dir_flags{});
  return ::closedir(folder);
}

int open_file(const char* path, fuse_file_info* file) {
  Server& own = server();
  if (own.pause_every > 0 && ++own.opens % own.pause_every == 0) own.paused_until = Clock::now() + own.pause;
  std::this_thread::sleep_for(own.open_delay);
  const int descriptor = ::open((own.folder + path).c_str(), O_RDONLY);
  file->fh = static_cast<std::uint64_t>(descriptor);
  return descriptor < 0 ? -errno : 0;
}

int read_file(const char* /*path*/, char* bytes, std::size_t size, off_t offset, fuse_file_info* file) {
  const ssize_t got = ::pread(static_cast<int>(file->fh), bytes, size, offset);
  if (got < 0) return -errno;
  if (got > 0)
    std::this_thread::sleep_until(std::max(Clock::now(), server().paused_until.load()) + server().read_delay);
  return static_cast<int>(got);
}

int close_file(const char* /*path*/, fuse_file_info* file) {
  return ::close(static_cast<int>(file->fh));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 7) return 2;
  ::prctl(PR_SET_TIMERSLACK, 1000UL);
  Server own{argv[1], microseconds(std::stol(argv[3])), microseconds(std::stol(argv[4])),
             microseconds(std::stol(argv[5])), std::stol(argv[6])};
  fuse_operations operations{};
  operations.init = start;
  operations.getattr = describe;
  operations.readdir = list;
  operations.open = open_file;
  operations.read = read_file;
  operations.release = close_file;
  std::string foreground = "-f";
  // Before 3.12 libfuse has no limit on its threads, and no option for one.
  std::string options = fuse_version() >= 312 ? "-oro,max_threads=128" : "-oro";
  std::array<char*, 4> arguments{argv[0], foreground.data(), options.data(), argv[2]};
  return fuse_main(static_cast<int>(arguments.size()), arguments.data(), &operations, &own);
}
