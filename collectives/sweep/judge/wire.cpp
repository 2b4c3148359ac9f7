#include "collectives/sweep/judge/wire.hpp"

#include <algorithm>

#include "collectives/sweep/judge/evidence.hpp"
#include "collectives/sweep/judge/thresholds.hpp"
#include "collectives/transport/rows.hpp"

namespace stallmap::sweep {
namespace {

/// One way, for one link. NaN for a model that is not known.
double nvlink_rate(const std::string& model) {
  const auto is = [&](std::initializer_list<const char*> names) {
    return std::any_of(names.begin(), names.end(),
                       [&](const char* name) { return model.find(name) != std::string::npos; });
  };
  if (model.starts_with("Simulated")) return NAN;
  return is({"A100", "A800", "H100", "H200", "H800"}) ? 25e9 : is({"B200", "B300"}) ? 50e9 : NAN;
}

}  // namespace

SweepWire::SweepWire(const record::RunRecord& record, const SweepLayout& layout,
                     const std::vector<TimedLoop>& loops)
    : layout_(&layout), ports_(record::from_table<record::PortRow>(record.ports)) {
  for (const auto& [colour, group] : layout.groups) {
    for (const auto& [host, local] : group.ranks_on_host)
      hosts_[host].load +=
          base::wire_factor(layout.collective, group.ranks.size(), group.ranks_on_host.size(), local);
  }
  std::erase_if(hosts_, [](const auto& entry) { return entry.second.load == 0; });
  const auto transports =
      record::stored_rows<transport::TransportRow>(record, transport::kTransportProbe, "ranks");
  const auto any = [&](std::int64_t transport::TransportRow::*count) {
    return std::any_of(transports.begin(), transports.end(), [&](const auto& row) { return row.*count > 0; });
  };
  multi_node_nvlink_ = any(&transport::TransportRow::multi_node_nvlink);
  if (multi_node_nvlink_ && !any(&transport::TransportRow::net)) hosts_.clear();
  if (hosts_.empty() && layout.group(-1).ranks.size() > 1) {
    nvlink_rate_ = INFINITY;
    for (std::size_t rank = 0; rank < layout.ranks.size(); ++rank) {
      const double rate =
          static_cast<double>(layout.members[rank].nvlinks) * nvlink_rate(layout.ranks[rank].gpu_name);
      nvlink_rate_ = rate > 0 && !std::isnan(nvlink_rate_) ? std::min(nvlink_rate_, rate) : NAN;
    }
  }
  use_counters(record, loops);
  use_inventory();
  // Groups end at different times, and nothing says which of them used a NIC.
  if (layout.groups.size() > 1) nics_.clear();
}

void SweepWire::use_counters(const record::RunRecord& record, const std::vector<TimedLoop>& loops) {
  const auto traffic = record::stored_rows<CaseTrafficRow>(record, collective_probe::kSweep, "traffic");
  const auto timed = std::find_if(loops.begin(), loops.end(), [&](const TimedLoop& one) {
    return !traffic.empty() && one.loop.id == traffic.front().id;
  });
  if (timed == loops.end()) return;
  const RateRow rate = collective_rate(*layout_, *timed);
  const double seconds = rate.seconds * static_cast<double>(timed->loop.operations);
  std::map<std::pair<std::string, std::string>, double> lines;
  for (const record::PortRow& port : ports_) lines[{port.host, name_of(port)}] = port.bytes_per_s;
  std::map<std::string, std::vector<NicRateRow>> by_host;
  for (const CaseTrafficRow& row : traffic) {
    if (row.id != timed->loop.id || row.sent_bytes < 0 || row.received_bytes < 0) continue;
    const auto line = lines.find({row.host, row.nic});
    by_host[row.host].push_back({.host = row.host,
                                 .nic = row.nic,
                                 .sent_bytes_per_s = static_cast<double>(row.sent_bytes) / seconds,
                                 .received_bytes_per_s = static_cast<double>(row.received_bytes) / seconds,
                                 .line_bytes_per_s = line == lines.end() ? NAN : line->second});
  }
  const auto carried = [](const NicRateRow& nic) {
    return std::max(nic.sent_bytes_per_s, nic.received_bytes_per_s);
  };
  std::map<std::string, Host> counted = hosts_;
  std::vector<NicRateRow> nics;
  for (auto& [name, host] : counted) {
    double total = 0;
    double busiest = 0;
    for (const NicRateRow& nic : by_host[name]) {
      total += carried(nic);
      busiest = std::max(busiest, carried(nic));
    }
    const double least =
        host.load * rate.algbw_bytes_per_s *
        (layout_->collective == base::Collective::all_reduce ? threshold::kLeastCountedInAllReduce
                                                             : threshold::kLeastCounted);
    if (!(total > (multi_node_nvlink_ ? 0 : least))) return;
    for (const NicRateRow& nic : by_host[name]) {
      nics.push_back(nic);
      if (carried(nic) < threshold::kNicInUse * busiest) continue;
      ++host.nics;
      host.line_rate += nic.line_bytes_per_s;
    }
  }
  hosts_ = std::move(counted);
  nics_ = std::move(nics);
}

/// Libraries prefer RDMA ports, and among the rest the fastest. A job could use one RDMA port for each rank.
void SweepWire::use_inventory() {
  using Merit = std::pair<bool, double>;
  std::map<std::string, std::pair<Merit, double>> best;  // with the number of such ports
  for (const record::PortRow& port : ports_) {
    if (!is_up(port)) continue;
    auto& [merit, count] = best[port.host];
    const Merit own{is_rdma(port), std::fmax(port.bytes_per_s, 0)};
    count = own > merit ? 1 : own == merit ? count + 1 : count;
    merit = std::max(merit, own);
  }
  std::map<std::string, double> ranks;
  for (const record::RankRow& rank : layout_->ranks) ++ranks[rank.host];
  for (auto& [name, host] : hosts_) {
    const auto [merit, count] = best[name];
    const double usable = merit.first ? std::min(count, ranks[name]) : count;
    const double line_rate = merit.second > 0 ? usable * merit.second : NAN;
    if (host.nics == 0) {
      host.nics = usable;
      host.line_rate = line_rate;
    } else if (merit.first) {
      if (host.nics < usable) idle_.push_back(name);
      host.line_rate = std::fmax(host.line_rate, line_rate);
    }
  }
}

void SweepWire::complete(RateRow& row) const {
  if (hosts_.empty()) {
    row.ceiling_bytes_per_s = nvlink_rate_;
    return;
  }
  // How much of it crossed NVLink instead is not known.
  if (multi_node_nvlink_) return;
  double per_nic = 0;
  double seconds_per_byte = 0;
  for (const auto& [name, host] : hosts_) {
    if (row.group >= 0 && !layout_->group(row.group).ranks_on_host.contains(name)) continue;
    if (host.nics == 0) return;
    per_nic = std::max(per_nic, host.load / host.nics);
    seconds_per_byte =
        std::isnan(host.line_rate) ? INFINITY : std::max(seconds_per_byte, host.load / host.line_rate);
  }
  if (per_nic == 0) return;
  row.wire_bytes_per_s = per_nic * row.algbw_bytes_per_s;
  if (std::isfinite(seconds_per_byte))
    row.ceiling_bytes_per_s =
        base::bus_factor(layout_->collective, layout_->group(row.group).ranks.size()) / seconds_per_byte;
}

}  // namespace stallmap::sweep
