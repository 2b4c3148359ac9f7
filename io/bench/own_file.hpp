#pragma once

#include <optional>
#include <string>

#include "base/immovable.hpp"
#include "io/bench/request.hpp"
#include "io/bench/work_note.hpp"
#include "io/data/s3/new_object.hpp"

namespace stallmap::bench {

/// The file or the object that a rank is to write. Nothing is overwritten or removed that stallmap did not
/// make, unless forced, and no object even then. All of it can block.
class OwnTarget : base::Immovable {
 public:
  virtual ~OwnTarget() = default;
  /// Throws a UsageError if it may not be written, or its folder is missing.
  virtual void check() const = 0;
  /// Makes it afresh, or under -E leaves one that exists as it is.
  virtual void create() = 0;
  /// Removes what was made, or under -k keeps it. It may be called again.
  virtual void finish() = 0;
  /// Null for a file.
  [[nodiscard]] virtual std::shared_ptr<data::NewObject> object() const { return nullptr; }
};

std::shared_ptr<OwnTarget> own_target(const BenchRequest& request, const std::string& path);

/// A file that is kept gets an extended attribute, by which a later run knows it as long as it has not changed.
/// One that a killed job left is known by the note beside it.
class OwnFile final : public OwnTarget {
 public:
  OwnFile(const BenchRequest& request, std::string path);
  void check() const override;
  void create() override;
  void finish() override;

 private:
  [[nodiscard]] bool is_marked() const;
  [[nodiscard]] bool is_as_noted(const std::string& note) const;
  [[nodiscard]] std::string note_path() const;

  BenchRequest request_;
  std::string path_;
  std::optional<WorkNote> note_;
  bool ours_ = false;
  bool made_folder_ = false;
};

}  // namespace stallmap::bench
