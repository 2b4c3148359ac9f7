#include "import/traces/raw_event.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/collective.hpp"
#include "base/error.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "options/text_file.hpp"

namespace stallmap::import {
namespace {

using Raw = RawEvent;

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <class Whole>
Whole whole_or(double value, Whole otherwise) {
  return value >= 0 && value < static_cast<double>(std::numeric_limits<Whole>::max())
             ? static_cast<Whole>(value)
             : otherwise;
}

float size_or_zero(double value) {
  return value > 0 && value < 1e18 ? static_cast<float>(value) : 0;
}

bool is_communication_kernel(std::string_view name) {
  constexpr std::array kMarks{"nccl",        "rccl", "msccl", "nvshmem", "deep_ep::", "_all_reduce_kernel",
                              "userbuffers_"};
  return std::ranges::any_of(kMarks, [&](const char* mark) { return has(name.substr(0, 96), mark); });
}

/// 0 for a list of tensors, whose type only an event inside this one tells.
double element_bytes(const RawEvent& event) {
  const std::string name =
      base::lower_case(event.texts[event.texts[Raw::kType].empty() ? Raw::kInputType : Raw::kType]);
  if (has(name, "list")) return 0;
  if (has(name, "double") || has(name, "long")) return 8;
  if (has(name, "half") || has(name, "16") || has(name, "short")) return 2;
  return has(name, "byte") || has(name, "char") || has(name, "bool") || has(name, "float8") ? 1 : 4;
}

/// What a name that the job or a framework gave to a part of its step stands for.
std::optional<HostEvent::Kind> annotated(const std::string& name) {
  const std::string words = base::lower_case(std::string_view(name).substr(0, 128));
  if (has(words, "dataloader") || has(words, "data_load") || has(words, "data load"))
    return HostEvent::Kind::loader;
  if (has(words, "save_checkpoint")) return HostEvent::Kind::checkpoint;
  return std::nullopt;
}

}  // namespace

std::int32_t EventSorter::add_call(const RawEvent& event, std::string_view name) {
  const auto& number = event.numbers;
  const double elements =
      std::fmax(std::fmax(number[Raw::kElementsIn], number[Raw::kElementsOut]), number[Raw::kFirstSize]);
  CallInfo call{.operation = base::operation_name(name.substr(0, std::min<std::size_t>(name.find(' '), 64))),
                .group = base::printable(std::string_view(event.texts[Raw::kGroup]).substr(0, 256)),
                .peer = whole_or<std::int32_t>(number[Raw::kPeer], -1),
                .bytes = size_or_zero(elements * element_bytes(event))};
  if (call.operation == "send" || call.operation == "recv") {
    const bool in_name = has(name, "->") || has(name, "<-");
    const auto place = options::number_in(in_name ? name.substr(name.find_last_of("->") + 1)
                                                  : std::string_view(event.texts[Raw::kPeerText]));
    call.peer_in_group = whole_or<std::int32_t>(place.value_or(number[Raw::kRank]), -1);
  }
  if (!call.group.empty() && !trace_->groups.contains(call.group)) {
    // A long list is cut short with dots, and so is none.
    if (std::vector<int> ranks = base::expand_ranks(event.texts[Raw::kGroupRanks]);
        !ranks.empty() && trace_->groups.size() < 1024)
      trace_->groups[call.group] = std::move(ranks);
  }
  trace_->calls.push_back(std::move(call));
  return static_cast<std::int32_t>(trace_->calls.size() - 1);
}

void EventSorter::add_host(const RawEvent& event, const Interval& time, bool is_annotation) {
  using Kind = HostEvent::Kind;
  const std::string& name = event.texts[Raw::kName];
  HostEvent own{time, Kind::op, whole_or<std::uint32_t>(std::fmod(event.numbers[Raw::kThread], 4e9), 0)};
  if (name.starts_with("aten::")) {
    own.size = size_or_zero(event.numbers[Raw::kFirstSize]);
    const double length = name == "aten::embedding" ? event.numbers[Raw::kSecondLength]
                          : name.starts_with("aten::conv") || name == "aten::linear"
                              ? event.numbers[Raw::kFirstLength]
                              : 0;
    if (length > 0 && length < 1e9 && time.start < first_layer_at_) {
      first_layer_at_ = time.start;
      trace_->first_batch = length;
    }
  } else if (name.starts_with("autograd::engine::")) {
    own.kind = Kind::backward;
  } else if (name.starts_with("ProfilerStep#")) {
    own.kind = Kind::step;
    own.detail = whole_or<std::int32_t>(
        options::number_in(std::string_view(name).substr(name.find('#') + 1)).value_or(0), 0);
  } else if (name.starts_with("Optimizer.step#")) {
    own.kind = Kind::optimizer;
    own.detail = static_cast<std::int32_t>(std::hash<std::string>()(name) % INT32_MAX);
  } else if (name.starts_with("enumerate(DataLoader)")) {
    own.kind = Kind::loader;
    trace_->has_data_loader = true;
    trace_->has_workers = trace_->has_workers || has(name, "MultiProcessing");
  } else if (name.ends_with("::wait_tensor") || event.texts[Raw::kCollective] == "wait") {
    own.kind = Kind::wait;
  } else if (name == "record_param_comms") {
    own.kind = Kind::record;
    own.detail = add_call(event, event.texts[Raw::kCollective]);
  } else if (const std::size_t colon = name.find(':');
             colon < 6 &&
             (name.starts_with("c10d::") || name.starts_with("gloo:") || name.starts_with("mpi:") ||
              name.starts_with("ucc:") || has(std::string_view(name).substr(0, colon), "ccl"))) {
    own.kind = name.starts_with("c10d::") ? Kind::call : Kind::transfer;
    own.detail = add_call(event, std::string_view(name).substr(colon + 1));
  } else if (const auto kind = annotated(name)) {
    own.kind = *kind;
  } else if (is_annotation) {
    return;
  }
  trace_->host_events.push_back(own);
}

void EventSorter::add_device(const RawEvent& event, const Interval& time, bool is_kernel) {
  using Kind = DeviceEvent::Kind;
  const std::string& name = event.texts[Raw::kName];
  DeviceEvent own{time};
  own.device = whole_or<std::int32_t>(event.numbers[Raw::kDevice], 0);
  own.correlation = whole_or<std::int64_t>(event.numbers[Raw::kCorrelation], -1);
  own.size = size_or_zero(event.numbers[is_kernel ? Raw::kBlocks : Raw::kBytes]);
  if (!is_kernel) {
    own.kind = has(name, "HtoD")   ? (has(name, "Pinned") ? Kind::pinned_upload : Kind::upload)
               : has(name, "DtoH") ? Kind::download
                                   : Kind::local_copy;
  } else if (const std::string& collective = event.texts[Raw::kCollective];
             !collective.empty() || is_communication_kernel(name)) {
    own.kind = Kind::communication;
    own.call = add_call(event, collective.empty() ? name : collective);
  }
  trace_->device_events.push_back(own);
}

void EventSorter::add(const RawEvent& event) {
  const Interval time{event.numbers[Raw::kStart], event.numbers[Raw::kStart] + event.numbers[Raw::kDuration]};
  if (event.texts[Raw::kPhase] == "X" && !std::isfinite(time.end)) ++trace_->timeless_events;
  if (event.texts[Raw::kPhase] != "X" || !(time.start > 0 && time.end >= time.start && time.end < 1e18)) return;
  if (trace_->host_events.size() + trace_->device_events.size() + trace_->launches.size() >= kMostTraceEvents)
    throw base::UsageError(
        fmt::format("it has over the limit of {} events; trace fewer steps", kMostTraceEvents));
  const std::string_view category =
      event.texts[Raw::kCategory].empty() ? event.texts[Raw::kProcess] : event.texts[Raw::kCategory];
  if (category == "cpu_op" || category == "Operator" || category == "CPU functions" ||
      category == "user_annotation") {
    add_host(event, time, category == "user_annotation");
  } else if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime") {
    trace_->launches.push_back(
        {.correlation = whole_or<std::int64_t>(event.numbers[Raw::kCorrelation], -2),
         .time = time.start,
         .thread = whole_or<std::uint32_t>(std::fmod(event.numbers[Raw::kThread], 4e9), 0)});
  } else if (category == "kernel" || category == "Kernel" || category == "CUDA functions") {
    add_device(event, time, true);
  } else if (category == "gpu_memcpy" || category == "gpu_memset" || category == "Memcpy" ||
             category == "Memset") {
    add_device(event, time, false);
  } else if (category == "python_function" && event.texts[Raw::kName].ends_with("): save") &&
             (has(event.texts[Raw::kName], "torch/serialization.py") ||
              has(event.texts[Raw::kName], "state_dict_saver.py"))) {
    trace_->host_events.push_back({time, HostEvent::Kind::checkpoint});
  }
}

}  // namespace stallmap::import
