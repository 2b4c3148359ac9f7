#pragma once

#include <string>

#include "core/skip_log.hpp"
#include "core/units.hpp"
#include "io/file_list.hpp"

namespace stallmap::pipeline {

struct Samples {
  io::FileList files;
  std::string prep;
  core::Bytes mean_size = 0;  ///< of at most 256 of them
};

/// Tells the samples in a listing from the labels and notes beside them, and picks the prep stage if `prep` is
/// empty. It opens only a few files of each unknown suffix. Throws a UsageError if there are no samples.
Samples choose_samples(const std::string& folder, const io::FileList& listed, const std::string& prep,
                       core::SkipLog& skipped);

}  // namespace stallmap::pipeline
