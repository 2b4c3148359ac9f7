#include "hang/tree.hpp"

#include <fmt/format.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <charconv>
#include <cmath>

#include "base/error.hpp"

namespace stallmap::hang {
namespace {

constexpr std::size_t kMostKeys = 64;

// NOLINTBEGIN(readability-identifier-naming): RapidJSON's names
class TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
 public:
  explicit TreeBuilder(Tree& tree) : tree_(&tree) {}

  bool Default() { return put({}); }
  bool Bool(bool value) { return Int64(value ? 1 : 0); }
  bool Int(int value) { return Int64(value); }
  bool Uint(unsigned value) { return Int64(value); }
  bool Uint64(std::uint64_t value) { return Int64(static_cast<std::int64_t>(value)); }
  bool Double(double value) { return std::abs(value) < 1e18 ? Int64(std::llround(value)) : Default(); }
  bool Int64(std::int64_t value) { return put({.kind = Tree::Kind::number, .number = value}); }
  bool String(const char* text, unsigned size, bool /*copy*/) {
    return put({.kind = Tree::Kind::text, .text = {text, size}});
  }
  bool StartObject() { return open(Tree::Kind::map); }
  bool StartArray() { return open(Tree::Kind::list); }
  bool EndObject(unsigned count) { return EndArray(count); }
  bool EndArray(unsigned /*count*/) {
    open_.pop_back();
    return true;
  }

 private:
  bool put(Tree::Node node) {
    last_ = tree_->add(std::move(node));
    if (!open_.empty()) tree_->at(open_.back()).items.push_back(last_);
    return true;
  }

  bool open(Tree::Kind kind) {
    if (open_.size() == Tree::kMostDepth)
      throw base::UsageError(fmt::format("it nests deeper than the limit of {}", Tree::kMostDepth));
    put({.kind = kind});
    open_.push_back(last_);
    return true;
  }

  Tree* tree_;
  std::vector<std::uint32_t> open_;
  std::uint32_t last_ = 0;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

std::int64_t Tree::Value::number(std::int64_t otherwise) const {
  if (kind() == Kind::number) return node().number;
  std::from_chars(text().data(), text().data() + text().size(), otherwise);
  return otherwise;
}

Tree::Value Tree::Value::operator[](std::string_view key) const {
  for (std::size_t place = 0; kind() == Kind::map && place < std::min(size(), 2 * kMostKeys); place += 2) {
    if (item(place).text() == key) return item(place + 1);
  }
  return {tree_, 0};
}

std::uint32_t Tree::add(Node node) {
  if (nodes_.size() == kMostNodes)
    throw base::UsageError(fmt::format("it has more values than the limit of {}", kMostNodes));
  nodes_.push_back(std::move(node));
  return static_cast<std::uint32_t>(nodes_.size() - 1);
}

Tree Tree::from_json(std::string_view text) {
  Tree tree;
  TreeBuilder builder(tree);
  constexpr unsigned kLenient = rapidjson::kParseNanAndInfFlag | rapidjson::kParseTrailingCommasFlag;
  rapidjson::MemoryStream stream(text.data(), text.size());
  if (const rapidjson::ParseResult result = rapidjson::Reader().Parse<kLenient>(stream, builder);
      result.IsError()) {
    throw base::UsageError(result.Offset() + 1 >= text.size()
                               ? "it is cut off"
                               : fmt::format("its JSON is broken at byte {}", result.Offset()));
  }
  tree.root_ = 1;
  return tree;
}

}  // namespace stallmap::hang
