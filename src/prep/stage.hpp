#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "prep/image.hpp"

namespace stallmap::prep {

/// Turns a stored sample into its place in a batch. Each thread has its own.
class Stage {
 public:
  virtual ~Stage() = default;
  /// `tensor` has StageKind::tensor_size bytes.
  virtual Flaw run(std::span<const std::byte> file, std::span<std::byte> tensor) = 0;
};

struct StageKind {
  std::string name;
  bool needs_images;
  /// What a sample takes in a batch, given the mean size of the files.
  core::Bytes (*tensor_size)(core::Bytes mean_file_size);
  std::unique_ptr<Stage> (*make)(std::uint64_t seed);
};

const std::vector<StageKind>& stage_kinds();
/// Throws a UsageError that lists the stages.
const StageKind& stage_kind(const std::string& name);

}  // namespace stallmap::prep
