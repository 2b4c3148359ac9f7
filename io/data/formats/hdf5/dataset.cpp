#include "io/data/formats/hdf5/dataset.hpp"

#include <fmt/format.h>

#include <array>
#include <cstring>

#include "base/text.hpp"
#include "record/hdf5_common.hpp"

namespace stallmap::data {
namespace {

using record::check_hdf5;
using record::Handle;
using Coordinates = std::vector<hsize_t>;

/// h5py's cache of chunks, for each dataset.
constexpr base::Bytes kChunkCache = base::kMiB;

std::string numpy_type(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  const bool number = kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM;
  const char letter = kind == H5T_FLOAT                   ? 'f'
                      : kind == H5T_STRING                ? 'S'
                      : !number                           ? 'V'
                      : H5Tget_sign(type) == H5T_SGN_NONE ? 'u'
                                                          : 'i';
  return fmt::format("{}{}{}", number && H5Tget_order(type) == H5T_ORDER_BE ? '>' : '<', letter,
                     H5Tget_size(type));
}

/// For Hdf5Reader::locate(), under which nothing is written to the buffer.
void ask_for_chunk(hid_t dataset, const Coordinates& corner, std::uint32_t& skipped_filters) {
  std::size_t room = SIZE_MAX;
#if H5_VERSION_GE(2, 0, 0)
  H5Dread_chunk2(dataset, H5P_DEFAULT, corner.data(), &skipped_filters, &room, &room);
#else
  H5Dread_chunk(dataset, H5P_DEFAULT, corner.data(), &skipped_filters, &room);
#endif
}

Piece piece_of(std::string bytes) {
  const auto memory = std::make_shared<const std::string>(std::move(bytes));
  return {*memory, memory};
}

Piece whole_piece(Ranges& file, Hdf5Reader::Range range, const base::Workers::StopFlag& stop) {
  Piece piece = file.piece(range.offset, range.size, false, stop);
  if (piece.bytes.size() < range.size && stop) throw Hdf5Reader::Stopped{};
  return piece;
}

}  // namespace

Hdf5Dataset::Hdf5Dataset(Handle dataset, std::string name)
    : dataset_(std::move(dataset)), type_(H5Dget_type(dataset_), "H5Dget_type") {
  const Handle space(H5Dget_space(dataset_), "H5Dget_space");
  Coordinates extents(H5S_MAX_RANK);
  const int axes = H5Sget_simple_extent_dims(space, extents.data(), nullptr);
  check_hdf5(axes, "H5Sget_simple_extent_dims");
  array_ = {std::move(name), numpy_type(type_), H5Tget_size(type_), {extents.begin(), extents.begin() + axes}};
  if (H5Sget_simple_extent_type(space) == H5S_NULL) array_.shape = {0};
  varying_ = H5Tget_class(type_) == H5T_VLEN || H5Tis_variable_str(type_) > 0;
  if (varying_) {
    array_.type =
        H5Tget_class(type_) == H5T_VLEN ? numpy_type(Handle(H5Tget_super(type_), "H5Tget_super")) : "";
    array_.item = base::kKiB;
  } else if (H5Tdetect_class(type_, H5T_VLEN) > 0 || H5Tdetect_class(type_, H5T_REFERENCE) > 0) {
    problem_ = "holds references, or records with parts of varying length";
  }
  const Handle creation(H5Dget_create_plist(dataset_), "H5Dget_create_plist");
  const H5D_layout_t layout = H5Pget_layout(creation);
  if (layout == H5D_VIRTUAL || H5Pget_external_count(creation) > 0) problem_ = "lies in other files";
  if (const haddr_t start = H5Dget_offset(dataset_); start != HADDR_UNDEF && H5Dget_storage_size(dataset_) > 0)
    start_ = start;
  if (layout != H5D_CHUNKED) return;
  check_hdf5(H5Pget_chunk(creation, axes, extents.data()), "H5Pget_chunk");
  chunk_shape_.assign(extents.begin(), extents.begin() + axes);
  find_filters(creation);
}

void Hdf5Dataset::find_filters(const Handle& creation) {
  for (unsigned place = 0; std::cmp_less(place, H5Pget_nfilters(creation)); ++place) {
    std::array<char, 32> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(creation, place, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr);
    if (filter != H5Z_FILTER_DEFLATE && filter != H5Z_FILTER_SHUFFLE && filter != H5Z_FILTER_FLETCHER32)
      problem_ = fmt::format("is compressed with filter {} ({}), and stallmap can undo only gzip", filter,
                             base::printable(name.data()));
    filters_.push_back(filter == H5Z_FILTER_DEFLATE   ? StoredRow::Filter::deflate
                       : filter == H5Z_FILTER_SHUFFLE ? StoredRow::Filter::shuffle
                                                      : StoredRow::Filter::checksum);
  }
}

std::optional<StoredRow> Hdf5Dataset::read(Hdf5Reader& reader, Ranges& file, std::optional<std::uint64_t> row,
                                           const base::Workers::StopFlag& stop) {
  StoredRow stored{.array = array_, .row = row.value_or(0)};
  if (row) stored.array.shape.erase(stored.array.shape.begin());
  const base::Bytes size = stored.array.bytes();
  const auto by_library = [&](std::optional<std::uint64_t> part, Piece& into) {
    return reader.ask([&] { into = piece_of(read_by_library(part)); }, stop);
  };
  if (varying_) {
    if (!by_library(row, stored.whole)) return std::nullopt;
    stored.array.item = std::strtoull(
        stored.array.type.c_str() + std::min<std::size_t>(2, stored.array.type.size()), nullptr, 10);
    stored.array.shape = {stored.whole.bytes.size() / std::max<base::Bytes>(stored.array.item, 1)};
  } else if (row && size <= 64 && array_.bytes() <= kChunkCache) {
    if (!small_.memory && !by_library(std::nullopt, small_)) return std::nullopt;
    stored.whole = {small_.bytes.substr(*row * size, size), small_.memory};
  } else if (start_) {
    stored.whole = whole_piece(file, {*start_ + stored.row * size, size}, stop);
    if (stored.whole.bytes.size() < size) return std::nullopt;
  } else if (size > 0 && (chunk_shape_.empty() ? !by_library(row, stored.whole)
                                               : !read_chunks(reader, file, !row, stored, stop))) {
    return std::nullopt;
  }
  return stored;
}

bool Hdf5Dataset::read_chunks(Hdf5Reader& reader, Ranges& file, bool whole, StoredRow& stored,
                              const base::Workers::StopFlag& stop) const {
  const base::Bytes chunk_bytes = Array{.item = array_.item, .shape = chunk_shape_}.bytes();
  if (chunk_bytes == 0 || chunk_bytes > kLargestSample) return false;
  stored.filters = filters_;
  stored.chunk_shape = chunk_shape_;
  Coordinates corner(chunk_shape_.size(), 0);
  if (whole) stored.chunk_shape.insert(stored.chunk_shape.begin(), 1);
  if (!whole) corner[0] = stored.row / chunk_shape_[0] * chunk_shape_[0];
  // From a plain chunk that its cache cannot hold, HDF5 reads only the row.
  const bool slab = !whole && filters_.empty() && chunk_bytes > kChunkCache;
  if (slab) stored.chunk_shape[0] = 1;
  const std::size_t first_axis = whole ? 0 : 1;
  for (std::size_t axis = corner.size(); axis > first_axis || (stored.chunks.empty() && !stored.sparse);) {
    Hdf5Reader::Range range;
    std::uint32_t skipped = 0;
    const auto find = [&] { range = reader.locate([&] { ask_for_chunk(dataset_, corner, skipped); }); };
    if (!reader.ask(find, stop) || range.size > kLargestSample) return false;
    Shape place(corner.begin(), corner.end());
    if (whole) place.insert(place.begin(), 0);
    if (slab && range.size > 0) {
      range.size = chunk_bytes / chunk_shape_[0];
      range.offset += (stored.row - std::exchange(place[0], stored.row)) * range.size;
    }
    stored.sparse = stored.sparse || range.size == 0;
    if (range.size > 0) stored.chunks.push_back({whole_piece(file, range, stop), place, skipped});
    for (axis = corner.size();
         axis > first_axis && (corner[axis - 1] += chunk_shape_[axis - 1]) >= array_.shape[axis - 1]; --axis)
      corner[axis - 1] = 0;
  }
  return true;
}

std::string Hdf5Dataset::read_by_library(std::optional<std::uint64_t> row) const {
  const Handle in_file(H5Dget_space(dataset_), "H5Dget_space");
  if (row) {
    Coordinates start(array_.shape.size(), 0);
    Coordinates count(array_.shape.begin(), array_.shape.end());
    start[0] = *row;
    count[0] = 1;
    check_hdf5(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr),
               "H5Sselect_hyperslab");
  }
  const auto values = static_cast<hsize_t>(std::max<hssize_t>(H5Sget_select_npoints(in_file), 0));
  const Handle in_memory(H5Screate_simple(1, &values, nullptr), "H5Screate_simple");
  const std::size_t each = H5Tget_size(type_);
  std::string bytes(values * each, '\0');
  const herr_t status = H5Dread(dataset_, type_, in_memory, in_file, H5P_DEFAULT, bytes.data());
  check_hdf5(status, "H5Dread");
  if (!varying_) return bytes;
  std::string joined;
  const bool text = array_.type.empty();
  const std::size_t item = text ? 1 : H5Tget_size(Handle(H5Tget_super(type_), "H5Tget_super"));
  for (std::size_t at = 0; at < bytes.size(); at += each) {
    hvl_t value{};
    std::memcpy(text ? static_cast<void*>(&value.p) : &value, &bytes[at], each);
    if (value.p == nullptr) continue;
    joined.append(static_cast<const char*>(value.p),
                  text ? std::strlen(static_cast<const char*>(value.p)) : value.len * item);
    H5free_memory(value.p);
  }
  return joined;
}

}  // namespace stallmap::data
