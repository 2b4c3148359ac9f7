#include "world/job_step.hpp"
#include "world/notice_board.hpp"

namespace stallmap::world {

std::unique_ptr<NoticeBoard> open_notice_board(int /*ranks*/) {
  return nullptr;
}

void abort_through_pmix(int /*status*/) {}

void meet_through_pmix() {}

}  // namespace stallmap::world
