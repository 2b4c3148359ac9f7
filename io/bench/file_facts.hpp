#pragma once

#include <string>

#include "base/units.hpp"
#include "io/bench/rows.hpp"

// What can be learnt of a file, and done about its pages, without a privilege. All of it can block.
namespace stallmap::bench {

struct FileSize {
  base::Bytes bytes = 0;
  double hole_fraction = 0;
};

/// Throws a UsageError unless it is a plain file that this user can read.
FileSize size_of(const std::string& path);

TestFileRow describe_file(const std::string& path);

/// Drops the file from this node's page cache, after writing what is dirty. It needs only the right to read.
void evict(const std::string& path);

}  // namespace stallmap::bench
