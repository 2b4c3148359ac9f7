// The tables of sources, formats and engines.

#include <algorithm>
#include <array>

#include "io/data/engine.hpp"
#include "io/data/format.hpp"
#include "io/data/s3/location.hpp"
#include "io/data/source.hpp"

namespace stallmap::data {

std::unique_ptr<Source> open_source(const std::string& location, const ReadOptions& options) {
  struct Kind {
    std::string_view prefix;
    std::unique_ptr<Source> (*open)(const std::string&, const ReadOptions&);
  };
  check_location(location);
  // The first that fits is taken, and the last fits all.
  constexpr std::array kKinds{
      Kind{.prefix = kS3, .open = open_s3_source},
      Kind{.prefix = "", .open = open_posix_source},
  };
  return std::ranges::find_if(kKinds, [&](const Kind& kind) { return location.starts_with(kind.prefix); })
      ->open(location, options);
}

std::span<const Format* const> formats() {
  static const std::vector<const Format*> kFormats = [] {
    std::vector all{&plain_files(), &tar_format(),    &tfrecord_format(), &parquet_format(), &arrow_format(),
                    &hdf5_format(), &tokens_format(), &npy_format(),      &npz_format(),     &jsonl_format()};
    for (const Format& format : compressed_formats()) all.push_back(&format);
    return all;
  }();
  return kFormats;
}

std::span<const EngineKind* const> engines() {
  static const std::array kEngines{
      &posix_engine(),
      &uring_engine(),
  };
  return kEngines;
}

std::unique_ptr<Engine> make_read_engine(const EngineKind& kind) {
  return kind.make(kind.read_depth, "Leave out --read-engine");
}

}  // namespace stallmap::data
