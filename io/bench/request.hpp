#pragma once

#include <optional>
#include <string>

#include "base/units.hpp"

namespace stallmap::bench {

enum class Api { posix, uring, mpiio, cufile, s3 };

/// What `io` was asked for. The defaults are IOR's.
struct BenchRequest {
  Api api = Api::posix;
  bool write = true;
  bool read = true;
  std::string path = "testFile";  ///< several, between @ signs, are dealt out to the ranks' own files
  base::Bytes block = base::kMiB;
  base::Bytes transfer = 256 * base::kKiB;
  std::uint64_t segments = 1;
  bool block_given = false;  ///< else a file that is only read sets it
  bool transfer_given = false;
  bool file_per_rank = false;
  bool folder_per_rank = false;
  bool keep = false;
  bool use_existing = false;
  bool force = false;
  int repetitions = 1;
  base::Seconds pause{};

  int shift_nodes = 0;  ///< -C and -Q
  bool shuffle_ranks = false;
  int random_offsets = 0;  ///< 1 shuffles the transfers; 2 draws blocks at random, with repeats
  std::uint64_t seed = 0;

  std::optional<base::Seconds> stonewall{};
  bool wear_out = false;
  std::string stonewall_file{};
  base::Seconds least_time{};  ///< the file is gone over again until then

  bool fsync = false;
  bool check_read = false;
  bool check_write = false;
  std::uint32_t signature = 0;
  bool direct = false;
  bool cold = true;
  int threads = 1;
  unsigned queue_depth = 1;
};

}  // namespace stallmap::bench
