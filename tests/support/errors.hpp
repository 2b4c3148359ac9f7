#pragma once

#include <string>

#include "base/error.hpp"

namespace stallmap::test {

/// The message of the `Error` that `action` throws, or "nothing was thrown". Other exceptions pass through.
template <class Error, class Action>
std::string message_of(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

template <class Action>
std::string usage_error(const Action& action) {
  return message_of<base::UsageError>(action);
}

template <class Action>
std::string measurement_error(const Action& action) {
  return message_of<base::MeasurementError>(action);
}

}  // namespace stallmap::test
