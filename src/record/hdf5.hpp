#pragma once

#include <hdf5.h>

#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "record/diagnosis.hpp"
#include "record/record.hpp"

namespace stallmap::record {

/// Owns an HDF5 identifier of any kind.
class Handle {
 public:
  /// Throws if `id` is the failure of `call`.
  Handle(hid_t id, const char* call);
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  Handle& operator=(Handle&&) = delete;
  ~Handle();
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor): it stands for the identifier

 private:
  hid_t id_;
};

/// Held around HDF5's calls while other threads may make some, since few builds of it allow that.
std::mutex& hdf5_mutex();

/// A file that lives in memory, so that a full disk or a crash cannot leave half of one.
Handle create_in_memory();
std::string bytes_of(const Handle& file);
/// Takes no lock: many cluster file systems offer none.
Handle open_read_only(const std::string& path);
Handle open_image(std::string bytes);
/// In all its columns, without reading them.
std::size_t count_values(const Handle& file);

/// Children keep the order in which they were added.
Handle add_group(const Handle& parent, const std::string& name);
void write_attributes(const Handle& object, const Attributes& attributes);
void write_table(const Handle& parent, const std::string& name, const Table& table);

/// Nothing if `parent` has no group of that name.
std::optional<Handle> find_group(const Handle& parent, const std::string& name);
std::vector<std::string> children_of(const Handle& group);
// These two pass over what other programs may have added in other types and shapes.
Attributes read_attributes(const Handle& object);
Table read_table(const Handle& group);

/// Fills /diagnosis. It is for analysis scripts: the program diagnoses afresh and never reads it.
void write_diagnosis(const Handle& group, const Diagnosis& diagnosis);

}  // namespace stallmap::record
