#pragma once

#include <array>
#include <cmath>
#include <string>

#include "import/traces/events.hpp"

namespace stallmap::import {

/// The fields of one event that are of use.
struct RawEvent {
  enum Text : std::uint8_t {
    kPhase,
    kCategory,
    kName,
    kProcess,
    kCollective,
    kGroup,
    kGroupRanks,
    kType,
    kInputType,
    kPeerText,
    kTexts
  };
  enum Number : std::uint8_t {
    kStart,
    kDuration,
    kThread,
    kCorrelation,
    kDevice,
    kBytes,
    kBlocks,
    kElementsIn,
    kElementsOut,
    kPeer,
    kRank,
    kFirstSize,  ///< of its first input
    kFirstLength,
    kSecondLength,
    kNumbers
  };

  std::array<std::string, kTexts> texts;
  std::array<double, kNumbers> numbers{};  ///< NaN if absent

  void clear() {
    for (std::string& text : texts) text.clear();
    numbers.fill(NAN);
  }
};

/// Keeps what an event means, in the old profiler's words or the new one's.
class EventSorter {
 public:
  explicit EventSorter(TraceEvents& trace) : trace_(&trace) {}
  void add(const RawEvent& event);

 private:
  void add_host(const RawEvent& event, const Interval& time, bool is_annotation);
  void add_device(const RawEvent& event, const Interval& time, bool is_kernel);
  std::int32_t add_call(const RawEvent& event, std::string_view name);

  TraceEvents* trace_;
  double first_layer_at_ = HUGE_VAL;
};

}  // namespace stallmap::import
