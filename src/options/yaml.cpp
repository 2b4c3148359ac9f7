#include "options/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>

#include <map>
#include <sstream>
#include <utility>

#include "base/error.hpp"
#include "base/units.hpp"

namespace stallmap::options {
namespace {

constexpr std::size_t kMostDepth = 64;
constexpr std::size_t kMostExpandedBytes = 16 * base::kMiB;

/// Reads a file before its tree is built, and throws where that tree would be too large to walk.
class Limits : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma, yaml-cpp yields empty documents without end.
    if (mark.pos == std::exchange(document_start_, mark.pos))
      throw YAML::Exception(mark, "unexpected character");
    anchored_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add(mark, anchor, 1); }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    add(mark, anchor, 1 + value.size());
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchored_.contains(anchor)) throw YAML::Exception(mark, "an alias contains itself");
    add(mark, YAML::NullAnchor, anchored_.at(anchor));
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  void add(const YAML::Mark& mark, YAML::anchor_t anchor, std::size_t bytes) {
    if (anchor != YAML::NullAnchor) anchored_[anchor] = bytes;
    bytes_ += bytes;
    if (bytes_ > kMostExpandedBytes)
      throw YAML::Exception(mark, "its aliases expand to over the limit of 16 MiB");
  }
  void open(const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.emplace_back(anchor, bytes_++);
    if (open_.size() > kMostDepth) throw YAML::Exception(mark, "it is nested beyond the limit of 64 levels");
  }
  void close() {
    anchored_[open_.back().first] = bytes_ - open_.back().second;
    open_.pop_back();
  }

  int document_start_ = -1;
  std::size_t bytes_ = 0;
  std::map<YAML::anchor_t, std::size_t> anchored_;
  /// Each list or map that has not ended, and bytes_ at its start.
  std::vector<std::pair<YAML::anchor_t, std::size_t>> open_;
};

}  // namespace

std::vector<YAML::Node> load_yaml(const std::string& text, const std::string& path) {
  // A YAML tree takes up to 200 times the memory of its text.
  if (text.size() > 2 * base::kMiB)
    throw base::UsageError(path + " is over the limit of 2 MiB for a YAML file");
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    Limits limits;
    while (parser.HandleNextDocument(limits)) {
    }
    return YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    throw base::UsageError(
        fmt::format("{}, line {}: this is not valid YAML: {}", path, error.mark.line + 1, error.msg));
  }
}

}  // namespace stallmap::options
