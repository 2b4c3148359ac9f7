#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "io/data/file_list.hpp"
#include "record/skip_log.hpp"
#include "workload/request.hpp"

namespace stallmap::workload {

struct Samples {
  std::shared_ptr<const data::FileList> files;
  data::Arrangement arrangement;
  std::string prep;
  base::Bytes mean_size = 0;  ///< of at most 256 of them

  [[nodiscard]] std::uint64_t count() const { return files->size() * arrangement.samples_per_file; }
};

/// Tells the samples in a listing from the labels and notes beside them, and picks the prep stage if the
/// request has none. It opens only a few files of each unknown suffix. Throws a UsageError if there are no
/// samples.
Samples choose_samples(const std::shared_ptr<data::Source>& source, const data::FileList& listed,
                       const Request& request, record::SkipLog& skipped);

/// The samples, if the `candidates` among the listed files are mostly shards of one of the `formats`. That is
/// judged by the content of a few, and the sizes by their first samples. Throws a UsageError for compressed
/// shards, or if the request insists on another format than there is.
std::optional<Samples> choose_shards(const std::shared_ptr<data::Source>& source,
                                     std::span<const data::Format* const> formats, const data::FileList& listed,
                                     const std::vector<std::size_t>& candidates, const Request& request,
                                     record::SkipLog& skipped);

}  // namespace stallmap::workload
