#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "base/files.hpp"

namespace stallmap::test {

/// Sets an environment variable while it lives.
class ScopedVariable : base::Immovable {
 public:
  ScopedVariable(const char* name, const std::string& value)
      : name_(name), before_(base::environment_variable(name)) {
    ::setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace stallmap::test
