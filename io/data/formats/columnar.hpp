#pragma once

#include "io/data/format.hpp"

// What the part that is linked to Arrow offers. It is built from arrow/, and calls nothing of the program's.
namespace stallmap::data {

inline constexpr std::string_view kParquetMagic = "PAR1";
inline constexpr std::string_view kArrowMagic = "ARROW1";

/// A bundle is a row group.
std::unique_ptr<SampleCursor> open_parquet(Ranges& file, const Opening& opening);
/// A bundle is a record batch, of a stream or of a file with a footer.
std::unique_ptr<SampleCursor> open_arrow(Ranges& file, const Opening& opening);
/// With the columns that Hugging Face's datasets would write.
std::unique_ptr<SampleWriter> columnar_writer(bool parquet);

}  // namespace stallmap::data
