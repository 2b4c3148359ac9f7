#pragma once

#include <hdf5.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/record.hpp"

// The small part of HDF5 that a results file uses: groups, scalar attributes and one-dimensional datasets of
// int64, float64 or UTF-8. Failures are std::runtime_errors with HDF5's own reason.
namespace stallmap::results {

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

/// A file that lives in memory, so that a full disk or a crash cannot leave half of one.
Handle create_in_memory();
std::string bytes_of(const Handle& file);
/// Takes no lock: many cluster file systems offer none.
Handle open_read_only(const std::string& path);

/// Children keep the order in which they were added.
Handle add_group(const Handle& parent, const std::string& name);
void write_attributes(const Handle& object, const core::Attributes& attributes);
void write_table(const Handle& parent, const std::string& name, const core::Table& table);

/// Nothing if `parent` has no group of that name.
std::optional<Handle> find_group(const Handle& parent, const std::string& name);
std::vector<std::string> children_of(const Handle& group);
// These two pass over what other programs may have added in other types and shapes.
core::Attributes read_attributes(const Handle& object);
core::Table read_table(const Handle& group);

}  // namespace stallmap::results
