#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::attribution {

/// In a whole job. Beyond that, fewer steps are kept.
inline constexpr std::int64_t kMostExchanges = 1 << 21;

struct ExchangeRow : record::ByName {
  std::int64_t rank = 0;
  std::int64_t step = 0;
  std::string group{};
  std::string operation{};
  std::int64_t peer = -1;
  std::int64_t bytes = 0;
  std::int64_t in_forward = 0;
  double posted_at = 0;
  double posted_compute = 0;
  double wait_from = -1;
  double wait_until = -1;
  double waited_compute = -1;

  [[nodiscard]] bool is_message() const { return operation == "send" || operation == "recv"; }
  [[nodiscard]] bool is_awaited() const { return wait_until >= 0; }

  static constexpr const char* kDescription =
      "Each rank's calls in its latest steps, if it has pipeline stages, tensor groups or experts";
  static std::vector<record::Field<ExchangeRow>> fields();
};

/// In a step of one rank that has very many, each run of blocking calls in one group becomes one call, after
/// all their compute.
void condense(std::vector<ExchangeRow>& step);

}  // namespace stallmap::attribution
