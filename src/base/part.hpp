#pragma once

#include <string>

namespace stallmap::base {

/// A piece of stallmap that is linked to MPI, the CUDA runtime or Arrow, and so is loaded only by the commands
/// that need it. cmake/parts.cmake builds them. It stays loaded for good.
class Part {
 public:
  /// Whether this build has the part, be its file there or not.
  static bool built(const std::string& name);

  /// Throws a UsageError that names the file that is missing, or else the library that cannot be loaded, and
  /// then ends with `cure`.
  Part(const std::string& name, const std::string& cure);

  /// What the part gave STALLMAP_OFFER for the function of that name; null if it offers none.
  template <class Function>
  [[nodiscard]] Function* offered(const std::string& function) const {
    const void* entry = find("stallmap_" + function);
    return entry != nullptr ? *static_cast<Function* const*>(entry) : nullptr;
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The file of the library from which the part takes that symbol.
  [[nodiscard]] std::string path_of(const std::string& symbol) const;

 private:
  [[nodiscard]] const void* find(const std::string& symbol) const;

  std::string path_;
  void* handle_;
};

}  // namespace stallmap::base

/// In a part: offers part::function to the program's function of the same name and type.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a function cannot be const
#define STALLMAP_OFFER(function) extern "C" decltype(function)* const stallmap_##function = part::function
