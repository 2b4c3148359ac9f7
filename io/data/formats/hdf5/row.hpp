#pragma once

#include "io/data/formats/arrays.hpp"

namespace stallmap::data {

/// One dataset's part of a sample, as it was read.
struct StoredRow {
  enum class Filter { shuffle, deflate, checksum };
  /// A box of the dataset, which may reach beyond the row.
  struct Chunk {
    Piece piece;
    Shape corner;
    unsigned skipped_filters = 0;  ///< a bit for each
  };

  Array array{};  ///< of the row. With no type, it is a string
  Piece whole{};  ///< unless it has chunks
  std::uint64_t row = 0;
  Shape chunk_shape{};  ///< with the axis of the rows
  std::vector<Filter> filters{};
  std::vector<Chunk> chunks{};
  bool sparse = false;  ///< whether some are missing
};

/// Of one sample.
std::shared_ptr<Bundle> bundle_of_row(std::vector<StoredRow> parts, base::Bytes stored_bytes, bool pickled,
                                      std::shared_ptr<BufferPool> pool);

}  // namespace stallmap::data
