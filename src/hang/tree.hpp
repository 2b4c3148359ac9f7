#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stallmap::hang {

/// Plain data, as a pickle or JSON holds it. A node may be in several containers, or in itself, and is never
/// copied.
class Tree {
 public:
  static constexpr std::size_t kMostNodes = 4'000'000;
  static constexpr std::size_t kMostDepth = 64;

  enum class Kind : std::uint8_t { none, number, text, list, map };
  struct Node {
    Kind kind = Kind::none;
    std::int64_t number = 0;
    std::string text{};
    std::vector<std::uint32_t> items{};  ///< of a map: each key, and then its value
  };

  /// What is absent, or of another kind, is empty.
  class Value {
   public:
    Value(const Tree* tree, std::uint32_t at) : tree_(tree), at_(at) {}

    [[nodiscard]] Kind kind() const { return node().kind; }
    /// Also one that is written as text.
    [[nodiscard]] std::int64_t number(std::int64_t otherwise) const;
    [[nodiscard]] const std::string& text() const { return node().text; }
    [[nodiscard]] std::size_t size() const { return node().items.size(); }
    [[nodiscard]] Value item(std::size_t place) const {
      return {tree_, place < size() ? node().items[place] : 0};
    }
    /// For the maps that stand for a struct: only the first keys are searched.
    [[nodiscard]] Value operator[](std::string_view key) const;

   private:
    [[nodiscard]] const Node& node() const { return tree_->nodes_[at_]; }

    const Tree* tree_;
    std::uint32_t at_;
  };

  // Each throws a UsageError that says what is wrong, without the file's name.

  /// It knows only the opcodes of plain data, so nothing is ever imported or called.
  static Tree from_pickle(std::string_view bytes);
  static Tree from_json(std::string_view text);

  [[nodiscard]] Value root() const { return {this, root_}; }

  std::uint32_t add(Node node);
  Node& at(std::uint32_t node) { return nodes_[node]; }

 private:
  std::vector<Node> nodes_{Node{}};
  std::uint32_t root_ = 0;
};

}  // namespace stallmap::hang
