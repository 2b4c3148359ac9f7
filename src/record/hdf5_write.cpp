#include "base/text.hpp"
#include "base/units.hpp"
#include "record/hdf5_common.hpp"

namespace stallmap::record {
namespace {

/// Calls `write(stored type, memory type, data)`.
template <class Value, class Write>
void with_types(const std::vector<Value>& values, const Write& write) {
  if constexpr (std::is_same_v<Value, std::int64_t>) {
    write(H5T_STD_I64LE, H5T_NATIVE_INT64, values.data());
  } else if constexpr (std::is_same_v<Value, double>) {
    write(H5T_IEEE_F64LE, H5T_NATIVE_DOUBLE, values.data());
  } else {
    std::vector<std::string> texts;
    std::vector<const char*> pointers;
    texts.reserve(values.size());
    pointers.reserve(values.size());
    for (const std::string& value : values)
      pointers.push_back(texts.emplace_back(base::printable(value)).c_str());
    const Handle type = text_type();
    write(type, type, static_cast<const void*>(pointers.data()));
  }
}

void write_column(const Handle& table, const Column& column) {
  const hsize_t rows = column.size();
  const Handle shape(H5Screate_simple(1, &rows, nullptr), "H5Screate_simple");
  const auto write = [&](hid_t stored, hid_t in_memory, const void* data) {
    const Handle dataset(
        H5Dcreate2(table, column.name.c_str(), stored, shape, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
        "H5Dcreate");
    // By default, HDF5 clears two buffers of 1 MiB for each column of text.
    const Handle transfer(H5Pcreate(H5P_DATASET_XFER), "H5Pcreate");
    check_hdf5(H5Pset_buffer(transfer, 16 * base::kKiB, nullptr, nullptr), "H5Pset_buffer");
    if (rows > 0) check_hdf5(H5Dwrite(dataset, in_memory, H5S_ALL, H5S_ALL, transfer, data), "H5Dwrite");
    write_attributes(dataset, {{"units", column.units}, {"description", column.description}});
  };
  std::visit([&](const auto& values) { with_types(values, write); }, column.values);
}

}  // namespace

Handle create_in_memory() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), "H5Pcreate");
  check_hdf5(H5Pset_fapl_core(access, base::kMiB, false), "H5Pset_fapl_core");
  // The image of a later format has a flag that calls it open for writing.
  check_hdf5(H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V18), "H5Pset_libver_bounds");
  // HDF5 first tries to open the name, so it is one that no file can have.
  return {H5Fcreate("/dev/null/snapshot", H5F_ACC_TRUNC, H5P_DEFAULT, access), "H5Fcreate"};
}

std::string bytes_of(const Handle& file) {
  check_hdf5(H5Fflush(file, H5F_SCOPE_GLOBAL), "H5Fflush");
  const ssize_t size = H5Fget_file_image(file, nullptr, 0);
  check_hdf5(size, "H5Fget_file_image");
  std::string bytes(static_cast<std::size_t>(size), '\0');
  check_hdf5(H5Fget_file_image(file, bytes.data(), bytes.size()), "H5Fget_file_image");
  return bytes;
}

Handle add_group(const Handle& parent, const std::string& name) {
  const Handle options(H5Pcreate(H5P_GROUP_CREATE), "H5Pcreate");
  check_hdf5(H5Pset_link_creation_order(options, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED),
             "H5Pset_link_creation_order");
  return {H5Gcreate2(parent, name.c_str(), H5P_DEFAULT, options, H5P_DEFAULT), "H5Gcreate"};
}

void write_attributes(const Handle& object, const Attributes& attributes) {
  const Handle scalar(H5Screate(H5S_SCALAR), "H5Screate");
  for (const auto& entry : attributes) {
    const auto write = [&](hid_t stored, hid_t in_memory, const void* data) {
      const Handle attribute(
          H5Acreate2(object, base::printable(entry.first).c_str(), stored, scalar, H5P_DEFAULT, H5P_DEFAULT),
          "H5Acreate");
      check_hdf5(H5Awrite(attribute, in_memory, data), "H5Awrite");
    };
    std::visit([&](const auto& value) { with_types(std::vector{value}, write); }, entry.second);
  }
}

void write_table(const Handle& parent, const std::string& name, const Table& table) {
  const Handle group = add_group(parent, name);
  write_attributes(group, {{"description", table.description}});
  for (const Column& column : table.columns) write_column(group, column);
}

}  // namespace stallmap::record
