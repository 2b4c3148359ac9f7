#include "base/error.hpp"
#include "io/data/formats/npz.hpp"

namespace stallmap::data {

std::unique_ptr<SampleWriter> npz_writer(std::uint64_t /*samples*/) {
  throw base::UsageError(
      "this build cannot read or write npz; install libzip (libzip-dev) and build again, or give --format "
      "files");
}

std::unique_ptr<SampleCursor> open_npz(FileWindow& /*file*/, const Opening& /*opening*/) {
  npz_writer(0);
  return nullptr;
}

}  // namespace stallmap::data
