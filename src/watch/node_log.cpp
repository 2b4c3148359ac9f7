#include "watch/node_log.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "base/files.hpp"

namespace stallmap::watch {
namespace {

/// The samples over which a CPU's idle share is averaged.
constexpr std::int64_t kMemory = 30;

}  // namespace

NodeLog::NodeLog(std::string host, std::vector<record::PortRow> ports, std::size_t cap)
    : host_(std::move(host)), ports_(std::move(ports)), cap_(cap) {}

void NodeLog::read_cpus(Totals& totals) {
  const auto tick = 1 / static_cast<double>(::sysconf(_SC_CLK_TCK));
  std::istringstream text(base::read_start("/proc/stat", 256 * base::kKiB).value_or(""));
  for (std::string name, rest; text >> name && name.starts_with("cpu"); std::getline(text, rest)) {
    std::array<double, 7> ticks{};  // user, nice, system, idle, iowait, irq, softirq
    for (double& count : ticks) text >> count;
    if (name == "cpu") {
      totals.busy = (ticks[0] + ticks[1] + ticks[2] + ticks[5] + ticks[6]) * tick;
      totals.waiting = ticks[4] * tick;
      continue;
    }
    Cpu& cpu = cpus_[std::stoi(name.substr(3))];
    const double idle = (ticks[3] + ticks[4]) * tick;
    if (count_ > 0) {
      const double share = std::clamp((idle - cpu.idle_seconds) / (totals.seconds - latest_.seconds), 0.0, 1.0);
      cpu.idle_share += (share - cpu.idle_share) / static_cast<double>(std::min(count_, kMemory));
    }
    cpu.idle_seconds = idle;
  }
}

void NodeLog::sample(base::Seconds time) {
  Totals totals{.seconds = time.count(), .available = static_cast<double>(base::available_memory())};
  read_cpus(totals);
  for (const record::PortRow& port : ports_) {
    const world::Traffic traffic = world::read_traffic(port);
    totals.sent += static_cast<double>(std::max<std::int64_t>(traffic.sent, 0));
    totals.received += static_cast<double>(std::max<std::int64_t>(traffic.received, 0));
    if (count_ == 0) first_counters_.push_back(world::read_trouble_counters(port));
  }
  latest_ = totals;
  if (count_++ % keep_every_ == 0) kept_.push_back(totals);
  if (kept_.size() > cap_) {
    std::size_t place = 0;
    std::erase_if(kept_, [&](const Totals&) { return place++ % 2 == 1; });
    keep_every_ *= 2;
  }
}

double NodeLog::idle(const std::vector<int>& cpus) const {
  double sum = count_ < 2 ? NAN : 0;
  for (const int cpu : cpus) sum += cpus_.contains(cpu) ? cpus_.at(cpu).idle_share : 0;
  return sum;
}

std::vector<NodeSampleRow> NodeLog::samples() const {
  std::vector<NodeSampleRow> rows;
  for (std::size_t at = 0; at < kept_.size(); ++at) {
    const Totals& from = kept_[at];
    const Totals& to = at + 1 < kept_.size() ? kept_[at + 1] : latest_;
    if (to.seconds <= from.seconds) continue;
    // A counter that went back was reset.
    const auto rate = [&](double Totals::*total) {
      return to.*total >= from.*total ? (to.*total - from.*total) / (to.seconds - from.seconds) : NAN;
    };
    rows.push_back({.host = host_,
                    .seconds = to.seconds,
                    .busy_cpus = rate(&Totals::busy),
                    .cpus_waiting_for_io = rate(&Totals::waiting),
                    .available_bytes = to.available,
                    .sent_bytes_per_s = ports_.empty() ? NAN : rate(&Totals::sent),
                    .received_bytes_per_s = ports_.empty() ? NAN : rate(&Totals::received)});
  }
  return rows;
}

std::vector<PortTroubleRow> NodeLog::trouble() const {
  std::vector<PortTroubleRow> rows;
  for (std::size_t at = 0; at < first_counters_.size(); ++at) {
    for (const auto& [name, count] : world::read_trouble_counters(ports_[at])) {
      const auto first = first_counters_[at].find(name);
      if (first != first_counters_[at].end() && count > first->second)
        rows.push_back(
            {.host = host_, .port = name_of(ports_[at]), .counter = name, .increase = count - first->second});
    }
  }
  return rows;
}

}  // namespace stallmap::watch
