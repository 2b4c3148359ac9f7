#include "io/data/s3/request_counts.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace stallmap::data {

void RequestCounts::add(const RequestCounts& more) {
  if (more.requests < 0) return;
  requests += more.requests;
  busy_retries += more.busy_retries;
  broken_retries += more.broken_retries;
  connections += more.connections;
  request_seconds += more.request_seconds;
  first_byte_seconds += more.first_byte_seconds;
  retry_seconds += more.retry_seconds;
}

std::vector<record::Finding> retry_findings(const RequestCounts& counts, const char* action) {
  const std::int64_t retries = counts.busy_retries + counts.broken_retries;
  if (retries <= 0) return {};
  const double lost = counts.retry_seconds / (counts.retry_seconds + counts.request_seconds);
  return {{.kind = "store_retries",
           .severity = lost < 0.01 ? record::Severity::info : record::Severity::warn,
           .text = fmt::format("Of {} tries to {} the object store, {} found it busy and {} lost the "
                               "connection. Trying again took {} of the time.",
                               counts.requests + retries, action, counts.busy_retries, counts.broken_retries,
                               base::format_percent(lost)),
           .part = record::Part::storage,
           .figures = {{"requests", static_cast<double>(counts.requests)},
                       {"busy_retries", static_cast<double>(counts.busy_retries)},
                       {"broken_retries", static_cast<double>(counts.broken_retries)},
                       {"retry_fraction", lost}}}};
}

std::vector<record::Finding> read_findings(const RequestCounts& counts, double bytes) {
  std::vector<record::Finding> findings = retry_findings(counts, "read from");
  if (counts.requests <= 0) return findings;
  const auto requests = static_cast<double>(counts.requests);
  const double first_byte = counts.first_byte_seconds / requests;
  const double rest = (counts.request_seconds - counts.first_byte_seconds) / requests;
  findings.push_back(
      {.kind = "store_requests",
       .text = fmt::format(
           "A request to the object store waited {} for its first byte, and then took {} to bring {}.",
           base::format_duration(base::Seconds(first_byte)), base::format_duration(base::Seconds(rest)),
           base::format_size(bytes / requests)),
       .part = record::Part::storage,
       .figures = {{"requests", requests},
                   {"first_byte_seconds", first_byte},
                   {"transfer_seconds", rest},
                   {"request_bytes", bytes / requests}}});
  return findings;
}

}  // namespace stallmap::data
