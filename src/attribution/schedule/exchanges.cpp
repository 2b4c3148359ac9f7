#include "attribution/schedule/exchanges.hpp"

namespace stallmap::attribution {

std::vector<record::Field<ExchangeRow>> ExchangeRow::fields() {
  using Row = ExchangeRow;
  return {
      {"rank", "", "The rank", &Row::rank},
      {"step", "", "The step", &Row::step},
      {"group", "", "The process group's name", &Row::group},
      {"operation", "", "The operation, such as all_reduce, send or recv", &Row::operation},
      {"peer", "", "The other rank of a send or a recv; -1 if there is none, or it is not known", &Row::peer},
      {"bytes", "bytes", "Size of its larger buffer", &Row::bytes},
      {"in_forward", "boolean", "Whether it reduces activations, before the first backward pass",
       &Row::in_forward},
      {"posted_at", "s", "When the device came to the call, since the start of the rank's step",
       &Row::posted_at},
      {"posted_compute", "s", "The step's compute time until posted_at", &Row::posted_compute},
      {"wait_from", "s", "When the device began to wait for it; -1 if it never did", &Row::wait_from},
      {"wait_until", "s", "When that wait ended", &Row::wait_until},
      {"waited_compute", "s", "The step's compute time until the wait", &Row::waited_compute},
  };
}

void condense(std::vector<ExchangeRow>& step) {
  constexpr std::size_t kMany = 256;
  constexpr std::size_t kLeastRun = 4;
  if (step.size() <= kMany) return;
  std::vector<ExchangeRow> kept;
  for (std::size_t first = 0, end = 0; first < step.size(); first = end) {
    const auto continues = [&](const ExchangeRow& row) {
      return row.group == step[first].group && !row.is_message() && row.operation != "all_to_all";
    };
    for (end = first + 1; end < step.size() && continues(step[first]) && continues(step[end]);) ++end;
    if (end - first < kLeastRun) {
      kept.insert(kept.end(), step.begin() + static_cast<std::ptrdiff_t>(first),
                  step.begin() + static_cast<std::ptrdiff_t>(end));
      continue;
    }
    ExchangeRow run = step[end - 1];
    for (std::size_t at = first; at + 1 < end; ++at) {
      run.in_forward |= step[at].in_forward;
      const double wait = step[at].wait_until - step[at].wait_from;
      if (!run.is_awaited() && wait > 0) {
        run.wait_from = run.wait_until = run.posted_at;
        run.waited_compute = run.posted_compute;
      }
      run.posted_at -= wait;
      run.wait_from -= wait;
    }
    kept.push_back(std::move(run));
  }
  step = std::move(kept);
}

}  // namespace stallmap::attribution
