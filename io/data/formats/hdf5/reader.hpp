#pragma once

#include <functional>
#include <map>

#include "io/data/ranges.hpp"
#include "record/hdf5.hpp"

namespace stallmap::data {

/// HDF5's view of a file of any source. HDF5 serves one thread at a time, so it should not wait for storage: a
/// call that needs bytes which are not at hand fails, and is made again once they have been read.
class Hdf5Reader : base::Immovable {
 public:
  struct Range {
    base::Bytes offset = 0;
    base::Bytes size = 0;
  };
  /// Thrown by ask() once `stop` is set.
  struct Stopped {};

  explicit Hdf5Reader(Ranges& file) : file_(&file) {}

  /// Runs `calls` under HDF5's lock until they have all that they need. They throw std::runtime_error if one of
  /// HDF5's fails. Returns false if that is the file's fault.
  [[nodiscard]] bool ask(const std::function<void()>& calls, const base::Workers::StopFlag& stop);
  /// For `calls`.
  record::Handle open();
  /// For `calls`: where the values lie that `call` reads. They are not read.
  Range locate(const std::function<void()>& call);

 private:
  struct Driver;
  bool copy(base::Bytes offset, base::Bytes size, void* into, bool values);

  Ranges* file_;
  std::map<base::Bytes, Piece> held_;
  base::Bytes held_bytes_ = 0;
  std::optional<Range> missing_;
  int misses_ = 0;  ///< in this ask()
  base::Workers::StopFlag stop_;
  Range* located_ = nullptr;
};

}  // namespace stallmap::data
