#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"
#include "io/data/source.hpp"

namespace stallmap::data {

inline constexpr const char* kManifestName = ".stallmap-dataset";

/// The file by which `stallmap dataset` marks a folder as its own. It describes the set, and gets a last line
/// only once every file of the set is on storage. An object is never changed, so there that line is a second
/// one.
struct Manifest {
  std::string description;  ///< lines of "name = value"
  bool complete = false;

  /// Empty if the description has no such line.
  [[nodiscard]] std::string value(const std::string& name) const;
};

/// Nothing if the source has none.
std::optional<Manifest> read_manifest(const Source& source);

/// Throws a UsageError if the source holds a set that is not whole.
void refuse_unfinished_set(const Source& source);

/// The right to write a set into a folder. Until finish(), the set is marked as not whole. All of it can block.
class ManifestWriter : base::Immovable {
 public:
  virtual ~ManifestWriter() = default;
  virtual void finish() = 0;
};

/// Makes the folder if need be. Throws a UsageError if another job is writing there.
std::unique_ptr<ManifestWriter> begin_manifest(const std::string& folder, const std::string& description);

}  // namespace stallmap::data
