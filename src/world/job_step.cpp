#include "world/job_step.hpp"

#include <unistd.h>

#include <cstdio>
#include <future>
#include <thread>

#include "world/launcher.hpp"

namespace stallmap::world {

void end_step(base::ExitStatus status) {
  if (status == base::ExitStatus::ok || Launch::detect().launcher != "srun") return;
  std::packaged_task<void(int)> request(abort_through_pmix);
  const std::future<void> answer = request.get_future();
  std::thread(std::move(request), static_cast<int>(status)).detach();
  answer.wait_for(std::chrono::seconds(1));
}

void abandon_step(base::ExitStatus status, const std::function<void()>& last_act) {
  static_cast<void>(std::fflush(nullptr));
  end_step(status);
  last_act();
  ::_exit(static_cast<int>(status));
}

}  // namespace stallmap::world
