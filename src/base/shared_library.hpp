#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <string>
#include <vector>

namespace stallmap::base {

/// A library loaded at run time, so that the program starts where it is absent. It stays loaded for good:
/// GPU libraries leave threads and exit handlers behind.
class SharedLibrary {
 public:
  struct Search {
    std::vector<std::string> sonames;  ///< any of them will do
    /// They come after LD_LIBRARY_PATH, and before the system's.
    std::vector<std::filesystem::path> folders;
    /// Whether what is loaded later sees its symbols.
    bool global = false;
  };

  /// Both throw a UsageError that ends with `cure`.
  SharedLibrary(const Search& search, const std::string& cure);
  SharedLibrary(const std::string& soname, const std::string& cure);

  /// Sets `function` to the symbol. Throws a UsageError if the library is too old to have it.
  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(require(name));
  }
  /// Null if the library lacks it.
  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    return reinterpret_cast<Function*>(::dlsym(handle_, name));
  }
  [[nodiscard]] std::string path() const;

 private:
  [[nodiscard]] void* require(const char* name) const;

  void* handle_;
};

}  // namespace stallmap::base
