#pragma once

#include <cstdint>
#include <vector>

#include "record/finding.hpp"
#include "record/table.hpp"

namespace stallmap::data {

/// What was asked of an object store, as the base of a row. All is 0 for a file system.
struct RequestCounts : record::ByName {
  std::int64_t requests = 0;
  std::int64_t busy_retries = 0;
  std::int64_t broken_retries = 0;
  std::int64_t connections = 0;
  double request_seconds = 0;
  double first_byte_seconds = 0;
  double retry_seconds = 0;

  /// Counts that an older file lacks are passed over.
  void add(const RequestCounts& more);
};

template <class Row>
std::vector<record::Field<Row>> with_request_fields(std::vector<record::Field<Row>> own) {
  own.insert(
      own.end(),
      {{"requests", "count", "Requests that an object store answered; 0 for a file system",
        &RequestCounts::requests},
       {"busy_retries", "count", "Further tries, after an answer such as 503", &RequestCounts::busy_retries},
       {"broken_retries", "count", "Further tries, after a connection broke", &RequestCounts::broken_retries},
       {"connections", "count", "Connections that were made", &RequestCounts::connections},
       {"request_seconds", "s", "The requests' times, summed", &RequestCounts::request_seconds},
       {"first_byte_seconds", "s", "The part of that before the answers' first bytes",
        &RequestCounts::first_byte_seconds},
       {"retry_seconds", "s", "Lost beside that, in failed tries and the pauses after them",
        &RequestCounts::retry_seconds}});
  return own;
}

/// One, if any try failed. `action` completes "tries to ... the object store".
std::vector<record::Finding> retry_findings(const RequestCounts& counts, const char* action);
/// The same, and the time to the first byte of reads that brought `bytes`. None for a file system.
std::vector<record::Finding> read_findings(const RequestCounts& counts, double bytes);

}  // namespace stallmap::data
