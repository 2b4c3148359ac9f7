#include "watch/judge/traffic.hpp"

#include <map>

#include "base/text.hpp"

namespace stallmap::watch {
namespace {

using base::Collective;
using transport::Grouping;

/// The nearest that `run` has.
Collective collective_for(const std::string& operation) {
  if (operation.starts_with("all_reduce") || operation.ends_with("barrier")) return Collective::all_reduce;
  if (operation.starts_with("reduce_scatter") || operation == "scatter") return Collective::reduce_scatter;
  if (operation.starts_with("all_gather") || operation == "gather") return Collective::all_gather;
  if (operation.starts_with("all_to_all")) return Collective::alltoall;
  return operation == "broadcast" || operation == "reduce" ? Collective::broadcast : Collective::sendrecv;
}

Grouping grouping_for(const GroupRow& group, std::int64_t ranks, std::int64_t ranks_on_node) {
  if (group.size >= ranks) return {};
  const auto number_after = [&](std::size_t mark) {
    return std::strtoll(group.ranks.c_str() + mark + 1, nullptr, 10);
  };
  std::int64_t stride = 1;
  if (const std::size_t colon = group.ranks.find(':'); colon != std::string::npos) stride = number_after(colon);
  if (const std::size_t comma = group.ranks.find(','); comma != std::string::npos)
    stride = number_after(comma) - std::strtoll(group.ranks.c_str(), nullptr, 10);
  if (stride == 1)
    return group.size == ranks_on_node ? Grouping{Grouping::Kind::node}
                                       : Grouping{Grouping::Kind::neighbours, static_cast<int>(group.size)};
  const std::int64_t groups = ranks / group.size;
  return groups == ranks_on_node ? Grouping{Grouping::Kind::rail}
                                 : Grouping{Grouping::Kind::stride, static_cast<int>(groups)};
}

}  // namespace

std::vector<transport::StepCollective> traffic_of(const record::RunRecord& record, const TrainerRow& trainer,
                                                  double calls_in_step) {
  // Smaller ones are losses and flags, which the loop waits for.
  constexpr std::int64_t kLeastBulk = 4096;
  std::vector<CallRow> calls = record::stored_rows<CallRow>(record, kJobProbe, "collectives");
  std::erase_if(calls, [&](const CallRow& call) { return call.rank != trainer.rank; });
  if (calls.empty()) return {};
  // The first and the last step may be there in part only, and one in the warm-up is not typical.
  const std::int64_t first = std::max(calls.front().step + 1, kWarmUpSteps);
  const std::int64_t last = calls.back().step - 1;
  if (first <= last)
    std::erase_if(calls, [&](const CallRow& call) { return call.step < first || call.step > last; });

  struct Sum {
    double calls = 0;
    double bytes = 0;
  };
  std::map<std::tuple<std::string, Collective, bool>, Sum> sums;
  for (const CallRow& call : calls) {
    Sum& sum = sums[{call.group, collective_for(call.operation), call.bytes >= kLeastBulk}];
    ++sum.calls;
    sum.bytes += static_cast<double>(call.bytes);
  }

  const auto groups = record::stored_rows<GroupRow>(record, kJobProbe, "process_groups");
  const auto ranks = static_cast<std::int64_t>(record.ranks.rows());
  std::vector<transport::StepCollective> list;
  for (const auto& [kind, sum] : sums) {
    const auto& [name, collective, bulk] = kind;
    const auto group = std::ranges::find(groups, name, &GroupRow::name);
    const double in_step = sum.calls / static_cast<double>(calls.size()) * calls_in_step;
    if (in_step < 0.5 || (group != groups.end() && group->size < 2)) continue;
    const bool in_buckets = collective == Collective::all_reduce && trainer.buckets > 0;
    const double count = std::min(std::round(in_step), 10'000.0);
    list.push_back(
        {.collective = collective,
         .bytes = static_cast<base::Bytes>(
             std::max(std::round(sum.bytes / sum.calls * (bulk ? in_step / count : 1)), 4.0)),
         .group = group == groups.end()
                      ? Grouping{}
                      : grouping_for(*group, ranks, ranks / static_cast<std::int64_t>(record.nodes.rows())),
         .overlap = bulk && count > 1 &&
                    (in_buckets ? trainer.buckets > 1 : trainer.device == "cuda" && trainer.buckets == 0),
         .count = static_cast<std::size_t>(count)});
  }
  return list;
}

}  // namespace stallmap::watch
