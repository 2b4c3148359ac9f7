#include "watch/channel.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace stallmap::watch {

Channel::Channel(const std::string& path) : file_(path, O_RDWR | O_NOFOLLOW) {
  struct stat status {};
  if (!file_.valid() || ::fstat(file_.get(), &status) != 0) return;
  const std::size_t count = static_cast<std::size_t>(status.st_size) / sizeof(double);
  void* memory = ::mmap(nullptr, count * sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (memory != MAP_FAILED) numbers_ = {static_cast<double*>(memory), count};
}

Channel::~Channel() {
  if (!numbers_.empty()) ::munmap(numbers_.data(), numbers_.size_bytes());
}

double Channel::at(std::size_t place) const {
  double value = 0;
  if (place < numbers_.size()) __atomic_load(&numbers_[place], &value, __ATOMIC_ACQUIRE);
  return value;
}

std::int64_t Channel::count(std::size_t place) const {
  const double value = at(place);
  return value > 0 && value < 1e18 ? static_cast<std::int64_t>(value) : 0;
}

void Channel::put(std::size_t place, double value) {
  if (place < numbers_.size()) __atomic_store(&numbers_[place], &value, __ATOMIC_RELEASE);
}

pid_t Channel::owner() const {
  flock lock{};
  lock.l_type = F_WRLCK;
  return ::fcntl(file_.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

bool is_channel(const std::string& name, const char* role) {
  return name.starts_with(role) && name.find('.') == std::string::npos;
}

void remove_channel(const std::string& path) {
  for (const char* ending : {"", ".json", ".exchanges", ".ask", ".stack", ".frozen", ".dump"})
    ::unlink((path + ending).c_str());
}

}  // namespace stallmap::watch
