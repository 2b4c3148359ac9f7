#pragma once

#include "attribution/judge/thresholds.hpp"
#include "record/record.hpp"

// Runs: what `run` uses beside the thresholds of attribution.
namespace stallmap::run::run_threshold {

using attribution::threshold::kSlowHost;
/// A host is named if it takes this many times as long as the median one in every checkpoint. Writers to one
/// file system end in turn, so a smaller difference means nothing.
inline constexpr double kSlowWriter = 2.5;
/// Reads and the all-reduce interfere if the shares of their rates that they lose together add up to this.
inline constexpr double kInterference = 0.4;
/// Reads that take this share of a rank's CPUs compete with the all-reduce for those, and not for a link.
inline constexpr double kReadsShareCpu = 0.5;
/// A slow link with this many times the all-reduce's rate does not hold it back, and is not named.
inline constexpr double kLinkOverRing = 3;
/// An exchange shows a slow link only if it takes as long as this many small all-reduces. Ranks begin it up to
/// one such time apart.
inline constexpr double kExchangeOverLatency = 2;
/// The data fits in memory if it takes at most this share of the smallest node's. Each epoch deals the files
/// anew, so every node must hold them all.
inline constexpr double kFitsInMemory = 0.8;
/// If prep alone got under this share of its CPUs, the rank is taken to have only what it got.
inline constexpr double kShortOfCpus = 0.9;
/// If prep is blocked for this share of its time, that part is taken to be no faster on other CPUs.
inline constexpr double kPrepBlocked = 0.25;
/// If more than this share of the bytes is in samples too large to read, there is no verdict.
inline constexpr double kMostSkipped = 0.5;
/// Where threads share cores, `memory_bound` is multiplied by this.
inline constexpr double kSharedCore = 1.6;
/// If reads were held back for more than this share of their time, the fetch rate is only a lower bound.
inline constexpr double kPaced = 0.05;
/// Reads from the page cache get a finding from this share.
inline constexpr double kNotableCached = 0.05;
/// A data set gets a finding if each file was read this many times.
inline constexpr double kWrappedReads = 2;
/// Once this many files have been read, their mean size replaces the estimate from the listing.
inline constexpr std::int64_t kLeastFilesForSize = 256;
/// It takes this many whole checkpoints to estimate the error of their pause.
inline constexpr std::int64_t kLeastCheckpointsForError = 3;
/// With fewer checkpoints, or a partly written one, this share of the pause is added to its error.
inline constexpr double kCheckpointDoubt = 0.15;

inline record::Attributes all() {
  record::Attributes lines{{"slow_writer", kSlowWriter},
                           {"interference", kInterference},
                           {"reads_share_cpu", kReadsShareCpu},
                           {"link_over_ring", kLinkOverRing},
                           {"exchange_over_latency", kExchangeOverLatency},
                           {"fits_in_memory", kFitsInMemory},
                           {"short_of_cpus", kShortOfCpus},
                           {"prep_blocked", kPrepBlocked},
                           {"most_skipped", kMostSkipped},
                           {"shared_core", kSharedCore},
                           {"paced", kPaced},
                           {"notable_cached", kNotableCached},
                           {"wrapped_reads", kWrappedReads},
                           {"least_files_for_size", kLeastFilesForSize},
                           {"least_checkpoints_for_error", kLeastCheckpointsForError},
                           {"checkpoint_doubt", kCheckpointDoubt}};
  lines.merge(attribution::threshold::all());
  return lines;
}

}  // namespace stallmap::run::run_threshold
