// The formats whose libraries a build may lack. It can still tell their files.

#include "base/error.hpp"
#include "base/part.hpp"
#include "io/data/formats/columnar.hpp"
#include "io/data/formats/npz.hpp"

namespace stallmap::data {
namespace {

const base::Part& arrow_part() {
  if (!base::Part::built("arrow"))
    throw base::UsageError(
        "this build cannot read or write Parquet and Arrow; run jobs/quickstart, which takes Arrow from the "
        "pyarrow "
        "package, or build with -DSTALLMAP_ARROW=FOLDER, the folder of an installed pyarrow");
  static const base::Part kPart("arrow", "put Arrow's libraries on LD_LIBRARY_PATH, or build again");
  return kPart;
}

bool looks_like_arrow(const Glance& file) {
  const auto named = [&](const char* suffix) { return file.name.ends_with(suffix); };
  return file.start.starts_with(kArrowMagic) ||
         (file.start.starts_with("\xff\xff\xff\xff") && (named(".arrow") || named(".arrows") || named(".ipc")));
}

}  // namespace

const Format& parquet_format() {
  static constexpr Format kFormat{
      .name = "parquet",
      .framing = 12,
      .recognises = [](const Glance& file) { return file.start.starts_with(kParquetMagic); },
      .open =
          [](FileWindow& file, const Opening& opening) {
            return arrow_part().offered<decltype(open_parquet)>("open_parquet")(file, opening);
          },
      .writer =
          [](std::uint64_t) {
            return arrow_part().offered<decltype(columnar_writer)>("columnar_writer")(true);
          },
      .order = Format::Order::indexed,
      .states_count = true,
      .bundles = true};
  return kFormat;
}

const Format& arrow_format() {
  static constexpr Format kFormat{
      .name = "arrow",
      .framing = 12,
      .recognises = looks_like_arrow,
      .open =
          [](FileWindow& file, const Opening& opening) {
            return arrow_part().offered<decltype(open_arrow)>("open_arrow")(file, opening);
          },
      .writer =
          [](std::uint64_t) {
            return arrow_part().offered<decltype(columnar_writer)>("columnar_writer")(false);
          },
      .states_count = true,
      .bundles = true};
  return kFormat;
}

const Format& npz_format() {
  static constexpr Format kFormat{
      .name = "npz",
      .framing = 8,
      .recognises =
          [](const Glance& file) {
            // The first member's name, whose length is at byte 26, follows the 30 bytes of its header.
            return file.start.starts_with("PK\x03\x04") && file.start.size() > 30 &&
                   file.start.substr(30, static_cast<unsigned char>(file.start[26])).ends_with(".npy");
          },
      .open = open_npz,
      .writer = npz_writer,
      .order = Format::Order::from_start,
      .holds = Format::Holds::arrays,
      .states_count = true,
      .bundles = true,
      .written_in_memory = true};
  return kFormat;
}

}  // namespace stallmap::data
