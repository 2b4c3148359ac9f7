#pragma once

#include "record/hdf5.hpp"

namespace stallmap::record {

/// Throws with the innermost reason on HDF5's error stack if `status` is negative.
void check_hdf5(long long status, const char* call);

/// Variable-length strings in this character set.
Handle text_type(H5T_cset_t character_set = H5T_CSET_UTF8);

}  // namespace stallmap::record
