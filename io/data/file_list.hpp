#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stallmap::data {

/// Paths relative to a data folder, in one block of memory that can be sent as it is.
class FileList {
 public:
  FileList() = default;
  /// From another list's joined().
  explicit FileList(std::string joined) : names_(std::move(joined)) {
    for (std::size_t start = 0; start < names_.size(); start = names_.find('\0', start) + 1)
      starts_.push_back(start);
  }

  void add(std::string_view path) {
    starts_.push_back(names_.size());
    names_.append(path).push_back('\0');
  }
  [[nodiscard]] std::size_t size() const { return starts_.size(); }
  [[nodiscard]] bool empty() const { return starts_.empty(); }
  [[nodiscard]] std::string_view operator[](std::size_t index) const { return &names_[starts_.at(index)]; }
  [[nodiscard]] const std::string& joined() const { return names_; }

 private:
  std::string names_;
  std::vector<std::size_t> starts_;
};

}  // namespace stallmap::data
