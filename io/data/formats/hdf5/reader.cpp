#include "io/data/formats/hdf5/reader.hpp"

#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

#include <cstring>

#include "io/data/format.hpp"
#include "record/hdf5_common.hpp"

namespace stallmap::data {

/// A virtual file driver.
struct Hdf5Reader::Driver : H5FD_t {
  Hdf5Reader* reader = nullptr;
  haddr_t end = 0;

  static hid_t id() {
    static const hid_t kId = [] {
      H5FD_class_t driver{};
#if H5_VERSION_GE(1, 13, 2)
      driver.version = H5FD_CLASS_VERSION;
      driver.value = 400;  // from the range for private use
#endif
      driver.name = "stallmap";
      driver.maxaddr = INT64_MAX;
      driver.fc_degree = H5F_CLOSE_WEAK;
      driver.open = [](const char*, unsigned, hid_t, haddr_t) -> H5FD_t* {
        return opening() == nullptr ? nullptr : new Driver{{}, opening()};
      };
      driver.close = [](H5FD_t* file) { return delete static_cast<Driver*>(file), 0; };
      driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return static_cast<const Driver*>(file)->end; };
      driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t to) {
        return static_cast<Driver*>(file)->end = to, 0;
      };
      driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) -> haddr_t {
        return static_cast<const Driver*>(file)->reader->file_->size();
      };
      driver.read = [](H5FD_t* file, H5FD_mem_t type, hid_t, haddr_t offset, std::size_t size, void* into) {
        return static_cast<Driver*>(file)->reader->copy(offset, size, into, type == H5FD_MEM_DRAW) ? 0 : -1;
      };
      driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) { return -1; };
      return H5FDregister(&driver);
    }();
    return kId;
  }
  /// Only while open() runs, so that a link to another file leads nowhere.
  static Hdf5Reader*& opening() {
    // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): under the lock
    static Hdf5Reader* reader = nullptr;
    return reader;
  }
};

bool Hdf5Reader::copy(base::Bytes offset, base::Bytes size, void* into, bool values) {
  if (values && located_ != nullptr) return *located_ = {offset, size}, true;
  // HDF5 reads a header before it knows its length, and expects zeros beyond the end.
  const base::Bytes there = std::min(size, file_->size() - std::min(offset, file_->size()));
  std::memset(static_cast<char*>(into) + there, 0, size - there);
  if (there == 0) return true;
  if (auto held = held_.upper_bound(offset); held != held_.begin()) {
    const auto& [start, piece] = *--held;
    if (offset + there <= start + piece.bytes.size())
      return piece.bytes.copy(static_cast<char*>(into), there, offset - start), true;
  }
  // The walk through a large group would start over for each of its pages, so there HDF5 does wait.
  if (misses_ > 32 && !stop_) {
    try {
      if (file_->piece(offset, there, false, stop_).bytes.copy(static_cast<char*>(into), there) == there)
        return true;
    } catch (
        const std::exception&) {  // NOLINT(bugprone-empty-catch): ask() meets it again, outside HDF5's frames
    }
  }
  if (!missing_) missing_ = {offset, there};
  return false;
}

bool Hdf5Reader::ask(const std::function<void()>& calls, const base::Workers::StopFlag& stop) {
  // HDF5 has a cache of its own.
  if (held_bytes_ > base::kMiB) {
    held_.clear();
    held_bytes_ = 0;
  }
  stop_ = stop;
  for (misses_ = 0;; ++misses_) {
    bool succeeded = true;
    try {
      const std::lock_guard lock(record::hdf5_mutex());
      H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
      missing_.reset();
      calls();
    } catch (const std::runtime_error&) {
      succeeded = false;
    }
    if (!missing_) return succeeded;
    if (stop) throw Stopped{};
    if (held_bytes_ + missing_->size > kLargestSample) return false;
    const base::Bytes page = base::page_size();
    const base::Bytes start = missing_->offset / page * page;
    const Piece piece =
        file_->piece(start, base::round_up(missing_->offset + missing_->size, page) - start, false, stop);
    held_bytes_ += piece.bytes.size();
    // The last piece that begins at or before a range must hold it.
    held_.erase(held_.lower_bound(start), held_.upper_bound(missing_->offset));
    held_.emplace(start, piece);
  }
}

record::Handle Hdf5Reader::open() {
  const record::Handle access(H5Pcreate(H5P_FILE_ACCESS), "H5Pcreate");
  record::check_hdf5(H5Pset_driver(access, Driver::id(), nullptr), "H5Pset_driver");
  Driver::opening() = this;
  const hid_t file = H5Fopen("shard", H5F_ACC_RDONLY, access);
  Driver::opening() = nullptr;
  return {file, "H5Fopen"};
}

Hdf5Reader::Range Hdf5Reader::locate(const std::function<void()>& call) {
  Range range;
  located_ = &range;
  call();
  located_ = nullptr;
  return range;
}

}  // namespace stallmap::data
