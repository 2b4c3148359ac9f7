#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "io/data/file_list.hpp"
#include "record/skip_log.hpp"

namespace stallmap::data {

struct ListingLimits {
  std::size_t most_files = 500'000;
  std::size_t most_name_bytes = std::size_t{8} << 20U;
  /// A subfolder to leave out, as "valid/".
  std::string held_out{};
  /// Asked now and then. The listing goes on regardless until it has found a file.
  std::function<bool()> out_of_time = [] { return false; };
};

struct Listing {
  FileList files;
  bool complete = true;
};

/// Throws a UsageError, with the cause and the cure, unless `folder` is one that this process can list.
void check_data_folder(const std::string& folder);

/// The regular files below `folder`. Folders are visited in a random order, so a listing that stops at a limit
/// is a random part of the tree. Only symbolic links cost a stat; they are followed, each folder once. Hidden,
/// broken, special and unreadable entries go to `skipped`.
Listing list_tree(const std::string& folder, const ListingLimits& limits, std::uint64_t seed,
                  record::SkipLog& skipped);

}  // namespace stallmap::data
