#include "support/ordinary_user.hpp"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <future>
#include <stdexcept>

namespace stallmap::test {

void as_ordinary_user(const std::function<void()>& work) {
  std::async(std::launch::async, [&] {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    if (::syscall(SYS_capset, &header, none.data()) != 0) throw std::runtime_error("cannot drop capabilities");
    work();
  }).get();
}

}  // namespace stallmap::test
