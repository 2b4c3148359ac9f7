#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "io/data/file_list.hpp"
#include "record/skip_log.hpp"
#include "workload/request.hpp"

namespace stallmap::workload {

/// What had to be assumed to tell the samples apart.
struct Guess {
  std::string premise{};  ///< follows "if"; empty if nothing was assumed
  std::string cure{};
  bool largest = false;  ///< whether the true samples can only be smaller
};

struct Samples {
  std::shared_ptr<const data::FileList> files;
  data::Arrangement arrangement;
  std::string prep;
  base::Bytes mean_size = 0;     ///< what storage delivers for one, from a few of them
  base::Bytes payload_size = 0;  ///< what one has once it is unpacked
  base::Bytes bundle_size = 0;   ///< of the largest that was seen
  base::Bytes file_size = 0;     ///< the mean
  std::uint64_t in_shards = 0;   ///< all the samples; 0 for plain files
  bool counted = true;           ///< and not estimated
  Guess guess{};

  [[nodiscard]] std::uint64_t count() const {
    return in_shards > 0 ? in_shards : files->size() * arrangement.samples_per_file;
  }
};

/// Tells the samples in a listing from the labels and notes beside them, and picks the prep stage if the
/// request has none. It opens only a few files of each unknown suffix, and then counts the samples of shards if
/// that can be done in `time`. Throws a UsageError if there are no samples.
Samples choose_samples(const std::shared_ptr<data::Source>& source, const data::FileList& listed,
                       const Request& request, record::SkipLog& skipped,
                       base::Seconds time = std::chrono::seconds(1));

/// The shards, if the `candidates` among the listed files are mostly of one of the `formats`. That is judged by
/// the content of a few. Their sizes are left to measure_shards(). Throws a UsageError for shards that cannot
/// be unpacked, or if the request insists on another format than there is.
std::optional<Samples> choose_shards(const std::shared_ptr<data::Source>& source,
                                     std::span<const data::Format* const> formats, const data::FileList& listed,
                                     const std::vector<std::size_t>& candidates, const Request& request);

/// Reads the first samples of a few shards for their sizes and their prep, and counts all if `time` allows.
/// Throws a UsageError if it finds none.
void measure_shards(const std::shared_ptr<data::Source>& source, Samples& shards, base::Seconds time);

/// In lower case, from its last dot on; empty if it has none.
std::string suffix_of(std::string_view path);

}  // namespace stallmap::workload
