#pragma once

#include <unordered_map>

#include "io/data/s3/bucket.hpp"
#include "io/data/s3/replies.hpp"

namespace stallmap::data {

using ObjectSizes = std::unordered_map<std::string, base::Bytes>;

/// Up to `most` keys that begin with `prefix`. `by_folder` leaves out what lies below a further slash.
ObjectPage list_page(Bucket& bucket, const std::string& prefix, int most, bool by_folder = false,
                     const std::string& token = "");

/// As Source::list(). A store lists in alphabetical order, so the prefix's folders take turns in a random
/// order, a page each. `sizes` gets what the pages say.
Listing list_objects(Bucket& bucket, const std::string& prefix, const ListingLimits& limits, std::uint64_t seed,
                     record::SkipLog& skipped, ObjectSizes& sizes);

}  // namespace stallmap::data
