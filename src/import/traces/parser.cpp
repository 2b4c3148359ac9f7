#include <fmt/format.h>
#include <rapidjson/reader.h>

#include "base/error.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "import/traces/raw_event.hpp"
#include "options/text_file.hpp"

namespace stallmap::import {
namespace {

using Raw = RawEvent;

// NOLINTBEGIN(readability-identifier-naming): RapidJSON's names

/// The file in blocks, so that no more than one is ever in memory.
class Blocks {
 public:
  explicit Blocks(const std::function<std::size_t(std::span<char>)>& read) : read_(&read) {}

  /// The next one, with a NUL after it.
  std::span<const char> next() {
    before_ += size_;
    size_ = (*read_)(std::span(buffer_).first(kBlock));
    buffer_[size_] = '\0';
    if (before_ > kMostTraceBytes)
      throw base::UsageError("it is over the limit of " + base::format_size(kMostTraceBytes));
    if (before_ - last_value_at_ > kMostValueBytes)
      throw base::UsageError("it has a value over the limit of " + base::format_size(kMostValueBytes));
    return std::span(buffer_).first(size_);
  }

  void note_value() { last_value_at_ = before_; }
  [[nodiscard]] bool ended() const { return size_ == 0; }
  [[nodiscard]] std::size_t place_of(const char* at) const {
    return before_ + static_cast<std::size_t>(at - buffer_.data());
  }

 private:
  static constexpr std::size_t kBlock = 256 * base::kKiB;

  const std::function<std::size_t(std::span<char>)>* read_;
  std::vector<char> buffer_ = std::vector<char>(kBlock + 1);
  std::size_t size_ = 0;
  std::size_t before_ = 0;
  std::size_t last_value_at_ = 0;
};

/// Small, so that RapidJSON can keep it in registers.
struct TraceStream {
  using Ch = char;

  Blocks* blocks;
  const char* at = nullptr;
  const char* end = nullptr;

  void refill() {
    const std::span<const char> block = blocks->next();
    at = block.data();
    end = at + block.size();
  }
  [[nodiscard]] char Peek() const { return *at; }
  char Take() {
    const char letter = *at;
    if (++at >= end) refill();
    return letter;
  }
  [[nodiscard]] std::size_t Tell() const { return blocks->place_of(at); }
  // Only for parsing in place.
  static char* PutBegin() { return nullptr; }
  static void Put(char /*letter*/) {}
  static std::size_t PutEnd(char* /*begin*/) { return 0; }
};

class TraceHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TraceHandler> {
 public:
  TraceHandler(TraceEvents& trace, Blocks& blocks) : trace_(&trace), blocks_(&blocks), sorter_(trace) {}

  [[nodiscard]] bool saw_events() const { return saw_events_; }

  bool Default() { return next(); }
  bool Int(int value) { return Double(value); }
  bool Uint(unsigned value) { return Double(value); }
  bool Int64(std::int64_t value) { return Double(static_cast<double>(value)); }
  bool Uint64(std::uint64_t value) { return Double(static_cast<double>(value)); }

  bool Double(double value) {
    if (!in_events()) {
      header_number(value);
    } else if (slot_.kind == Slot::number && depth_ == slot_depth_) {
      event_.numbers.at(slot_.place) = value;
    } else if (slot_.kind == Slot::grid) {
      multiply(Raw::kBlocks, value);
    } else if (slot_.kind == Slot::shapes && input_ < 2) {
      double& length = event_.numbers.at(input_ == 0 ? Raw::kFirstLength : Raw::kSecondLength);
      if (std::isnan(length)) length = value;
      // A list of tensors counts as its first.
      if (input_ == 0 && tensors_ == 0) multiply(Raw::kFirstSize, value);
    }
    return next();
  }

  bool String(const char* letters, unsigned size, bool /*copy*/) {
    const std::string_view text(letters, size);
    if (!in_events()) {
      header_text(text);
    } else if (slot_.kind == Slot::text && (depth_ == slot_depth_ || input_ == slot_.input)) {
      event_.texts.at(slot_.place) = text;
    } else if (slot_.kind == Slot::number) {
      event_.numbers.at(slot_.place) = options::number_in(text).value_or(NAN);
    }
    return next();
  }

  bool Key(const char* letters, unsigned size, bool /*copy*/) {
    const std::string_view key(letters, size);
    if (in_events()) {
      slot_ = depth_ == events_depth_ + 1 ? field(key) : depth_ == events_depth_ + 2 ? argument(key) : Slot{};
      slot_depth_ = depth_;
      input_ = tensors_ = 0;
    } else {
      keys_.at(static_cast<std::size_t>(depth_)) = key;
    }
    return true;
  }

  bool StartObject() {
    if (in_events() && depth_ == events_depth_) event_.clear();
    return open();
  }
  bool EndObject(unsigned /*count*/) {
    --depth_;
    slot_ = {};
    if (in_events() && depth_ == events_depth_) sorter_.add(event_);
    if (!in_events() && depth_ == 3 && keys_[2] == "pg_config") add_group();
    return next();
  }
  bool StartArray() {
    // The oldest traces are the list alone.
    if (depth_ == 0 || (depth_ == 1 && !in_events() && keys_[1] == "traceEvents")) {
      events_depth_ = depth_ + 1;
      saw_events_ = true;
    }
    return open();
  }
  bool EndArray(unsigned /*count*/) {
    if (depth_-- == events_depth_) events_depth_ = 0;
    if (depth_ == slot_depth_ + 2) ++tensors_;
    return next();
  }

 private:
  struct Slot {
    enum Kind : std::uint8_t { none, text, number, grid, shapes } kind = none;
    std::size_t place = 0;
    int input = 0;  ///< of a text that comes in a list
  };

  static Slot field(std::string_view key) {
    if (key == "ph") return {Slot::text, Raw::kPhase};
    if (key == "cat") return {Slot::text, Raw::kCategory};
    if (key == "name") return {Slot::text, Raw::kName};
    if (key == "pid") return {Slot::text, Raw::kProcess};
    if (key == "tid") return {Slot::number, Raw::kThread};
    if (key == "ts") return {Slot::number, Raw::kStart};
    return key == "dur" ? Slot{Slot::number, Raw::kDuration} : Slot{};
  }

  static Slot argument(std::string_view key) {
    if (key == "correlation") return {Slot::number, Raw::kCorrelation};
    if (key == "device") return {Slot::number, Raw::kDevice};
    if (key == "bytes") return {Slot::number, Raw::kBytes};
    if (key == "grid") return {Slot::grid};
    if (key == "Input Dims" || key == "Input dims") return {Slot::shapes};
    if (key == "dtype") return {Slot::text, Raw::kType};
    if (key == "Input type") return {Slot::text, Raw::kInputType};
    if (key == "Concrete Inputs") return {Slot::text, Raw::kPeerText, 2};
    if (key == "Collective name") return {Slot::text, Raw::kCollective};
    if (key == "Process Group Name") return {Slot::text, Raw::kGroup};
    if (key == "Process Group Ranks") return {Slot::text, Raw::kGroupRanks};
    if (key == "In msg nelems") return {Slot::number, Raw::kElementsIn};
    if (key == "Out msg nelems") return {Slot::number, Raw::kElementsOut};
    if (key == "Rank") return {Slot::number, Raw::kRank};
    return key == "Src Rank" || key == "Dst Rank" ? Slot{Slot::number, Raw::kPeer} : Slot{};
  }

  [[nodiscard]] bool in_events() const { return events_depth_ > 0; }

  void multiply(Raw::Number place, double value) {
    double& product = event_.numbers.at(place);
    product = std::isnan(product) ? value : product * value;
  }

  bool open() {
    if (++depth_ > kMostTraceDepth)
      throw base::UsageError(fmt::format("it nests deeper than the limit of {}", kMostTraceDepth));
    if (!in_events()) keys_.at(static_cast<std::size_t>(depth_)).clear();
    return true;
  }

  bool next() {
    if (depth_ == slot_depth_ + 1) ++input_;
    blocks_->note_value();
    return true;
  }

  void header_number(double value) {
    if (keys_[1] != "distributedInfo" || !(value >= 0 && value <= base::kMostRanks)) return;
    if (depth_ == 2 && keys_[2] == "rank") trace_->rank = static_cast<std::int64_t>(value);
    if (depth_ == 2 && keys_[2] == "world_size") trace_->world_size = static_cast<std::int64_t>(value);
    if (depth_ == 5 && keys_[4] == "ranks" && std::ssize(members_) < base::kMostRanks)
      members_.push_back(static_cast<int>(value));
  }

  void header_text(std::string_view whole) {
    const std::string text = base::printable(whole.substr(0, 256));
    header_number(options::number_in(text).value_or(NAN));
    if (depth_ == 1 && keys_[1] == "host_name") trace_->host = text;
    if (depth_ == 2 && keys_[2] == "backend") trace_->backend = text;
    if (depth_ == 3 && keys_[1] == "deviceProperties" && keys_[3] == "name") trace_->gpu_name = text;
    if (depth_ == 4 && keys_[4] == "pg_name") group_ = text;
  }

  void add_group() {
    if (!members_.empty() && trace_->groups.size() < 1024) trace_->groups[group_] = members_;
    members_.clear();
  }

  TraceEvents* trace_;
  Blocks* blocks_;
  EventSorter sorter_;
  RawEvent event_;
  int depth_ = 0;
  int events_depth_ = 0;
  bool saw_events_ = false;
  Slot slot_;
  int slot_depth_ = 0;
  int input_ = 0;
  int tensors_ = 0;
  std::array<std::string, kMostTraceDepth + 1> keys_;
  std::string group_;
  std::vector<int> members_;
};

// NOLINTEND(readability-identifier-naming)

}  // namespace
}  // namespace stallmap::import

template <>
struct rapidjson::StreamTraits<stallmap::import::TraceStream> {
  enum : std::uint8_t { copyOptimization = 1 };  // NOLINT(readability-identifier-naming)
};

namespace stallmap::import {

TraceEvents parse_trace(const std::function<std::size_t(std::span<char>)>& read) {
  TraceEvents trace;
  Blocks blocks(read);
  TraceStream stream{&blocks};
  stream.refill();
  const std::string_view start(stream.at, stream.end);
  if (start.empty()) throw base::UsageError("it is empty");
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
    throw base::UsageError("it is UTF-16; save it as UTF-8");
  for (int mark = 0; mark < 3 && start.starts_with("\xef\xbb\xbf"); ++mark) stream.Take();

  TraceHandler handler(trace, blocks);
  constexpr unsigned kLenient =
      rapidjson::kParseNanAndInfFlag | rapidjson::kParseTrailingCommasFlag | rapidjson::kParseStopWhenDoneFlag;
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kLenient>(stream, handler);
  if (result.IsError())
    trace.broken =
        blocks.ended() ? "it is cut off" : fmt::format("its JSON is broken at byte {}", result.Offset());
  if (!handler.saw_events())
    throw base::UsageError(blocks.ended() && result.IsError()
                               ? "it is cut off before its events"
                               : "it is no trace of PyTorch's profiler, which is JSON with traceEvents");
  return trace;
}

}  // namespace stallmap::import
