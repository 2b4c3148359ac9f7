#pragma once

#include "io/data/formats/hdf5/reader.hpp"
#include "io/data/formats/hdf5/row.hpp"

namespace stallmap::data {

/// A dataset of a shard. Make it and destroy it under HDF5's lock.
class Hdf5Dataset {
 public:
  Hdf5Dataset(record::Handle dataset, std::string name);

  /// For values of varying length, `item` is a guess.
  [[nodiscard]] const Array& array() const { return array_; }
  [[nodiscard]] bool varying() const { return varying_; }
  /// Why its values cannot be read here, to follow its name; empty if they can.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  /// One row, or all of it. Nothing if the file is damaged. Throws Hdf5Reader::Stopped.
  std::optional<StoredRow> read(Hdf5Reader& reader, Ranges& file, std::optional<std::uint64_t> row,
                                const base::Workers::StopFlag& stop);

 private:
  void find_filters(const record::Handle& creation);
  bool read_chunks(Hdf5Reader& reader, Ranges& file, bool whole, StoredRow& stored,
                   const base::Workers::StopFlag& stop) const;
  /// For ask().
  [[nodiscard]] std::string read_by_library(std::optional<std::uint64_t> row) const;

  record::Handle dataset_;
  record::Handle type_;
  Array array_;
  bool varying_ = false;
  std::optional<base::Bytes> start_;  ///< if it is contiguous
  Shape chunk_shape_;
  std::vector<StoredRow::Filter> filters_;
  std::string problem_;
  Piece small_;  ///< all of it, if a loader's cache would hold it
};

}  // namespace stallmap::data
