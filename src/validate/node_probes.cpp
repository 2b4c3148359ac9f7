#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/statistics.hpp"
#include "collectives/links/links.hpp"
#include "compare/compare.hpp"
#include "device/copier.hpp"
#include "device/locality.hpp"
#include "io/data/fetch_probe.hpp"
#include "record/inventory_rows.hpp"
#include "record/packing.hpp"
#include "session/sampling.hpp"
#include "stages/stage.hpp"
#include "validate/judge/thresholds.hpp"
#include "validate/probes.hpp"
#include "validate/rows.hpp"
#include "world/machine.hpp"
#include "world/mpi.hpp"
#include "world/mpi_part.hpp"
#include "world/node_facts.hpp"

namespace stallmap::validate {
namespace {

std::shared_ptr<data::RankFiles> open_rank_files(world::World& world, const std::string& folder,
                                                 base::Seconds time) {
  const auto seed = static_cast<std::uint64_t>(world.max(static_cast<double>(std::time(nullptr))));
  const auto skipped = std::make_shared<record::SkipLog>();
  const std::shared_ptr<data::Source> source = data::open_source(folder);
  const std::string listed = world.on_root([&] {
    return session::off_main_thread(
        world, "the listing of " + folder, [=, end = base::now() + time](const auto& stop) {
          const data::FileList files =
              source->list({.out_of_time = [&] { return stop || base::now() > end; }}, seed, *skipped).files;
          if (files.empty()) throw base::UsageError(fmt::format("the data folder {} holds no files", folder));
          base::Bytes largest = 0;
          for (std::size_t i = 0; i < std::min<std::size_t>(files.size(), 16); ++i)
            largest = std::max(largest, source->size(files[data::shuffled(i, files.size(), 0)]).value);
          // Large files are streamed in parts.
          return record::pack(std::uint64_t{1 + largest / (16 * base::kMiB)}) + files.joined();
        });
  });
  return std::make_shared<data::RankFiles>(
      source, std::make_shared<data::FileList>(listed.substr(sizeof(std::uint64_t))),
      data::Arrangement{.samples_per_file = record::Unpacker(listed).take<std::uint64_t>()},
      data::Dealing{world.rank(), world.size(), seed}, skipped);
}

/// Collective. The same rows on every rank, for `only` that host or else for all.
std::vector<StorageRow> read_on(world::World& world, const std::shared_ptr<data::RankFiles>& files,
                                base::Seconds time, const std::string& only) {
  const bool reads = only.empty() || only == world.host();
  const data::FetchRow own = data::measure_fetch(world, time, files, reads ? 4 : 0, std::nullopt);
  std::map<std::string, StorageRow> hosts;
  for (const std::string& bytes :
       world.all_gather(reads ? record::pack_text(world.host()) +
                                    record::pack(static_cast<double>(own.bytes) / own.seconds) +
                                    record::pack(own.cached_fraction)
                              : "")) {
    if (bytes.empty()) continue;
    record::Unpacker fields(bytes);
    const std::string host(fields.take_text());
    StorageRow& row =
        hosts.try_emplace(host, StorageRow{.host = host, .alone = only.empty() ? 0 : 1, .bytes_per_s = 0})
            .first->second;
    row.bytes_per_s += fields.take<double>();
    row.cached_fraction = std::fmax(row.cached_fraction, fields.take<double>());
  }
  std::vector<StorageRow> rows;
  rows.reserve(hosts.size());
  for (const auto& entry : hosts) rows.push_back(entry.second);
  return rows;
}

}  // namespace

Inventory::Inventory(session::Session& session, const world::Placement& placement,
                     const std::vector<links::RailPortRow>& ports, const session::DeviceChoice& choice)
    : session_(&session), leads_(placement.rank.local_rank == 0) {
  if (leads_) {
    facts_ = world::node_facts();
    facts_.push_back(
        {.host = "", .name = "mpi_library", .value = world::uses_mpi() ? world::mpi().version() : "none"});
    for (record::FactRow& fact : world::affinity_facts()) facts_.push_back(std::move(fact));
    if (choice.stands_by()) {
      const bool gone =
          choice.lack.state == device::CudaStatus::State::none_visible && device::gpu_addresses().empty();
      facts_.push_back({.name = choice.lack.node_at_fault || gone ? record::kCudaFault : record::kCudaObstacle,
                        .value = gone ? "there is none on the PCI bus" : choice.lack.problem});
    }
    if (const auto visible =
            choice.cuda && !choice.stands_by() ? device::visible_gpus() : std::vector<device::VisibleGpu>{};
        !visible.empty())
      facts_.insert(facts_.end(), {{.name = "gpu_model", .value = visible[0].description.name},
                                   {.name = "visible_gpus", .value = std::to_string(visible.size())}});
    for (const links::RailPortRow& port : ports) {
      if (port.host == session.world().host() && port.state != "absent") watches_.emplace_back(port);
    }
  }
  store();
}

void Inventory::read_pcie_links() {
  if (leads_) pcie_ = world::nic_pcie_facts();
}

void Inventory::store() {
  std::vector<record::FactRow> facts = facts_;
  facts.insert(facts.end(), pcie_.begin(), pcie_.end());
  for (record::FactRow& fact : facts) fact.host = session_->world().host();
  for (links::PortWatch& watch : watches_) watch.end_round(0, "", rises_);
  // One row for each counter, however long the soak.
  std::map<std::pair<std::string, std::string>, links::CounterRiseRow> sums;
  for (const links::CounterRiseRow& rise : std::exchange(rises_, {})) {
    const auto [sum, added] = sums.try_emplace({rise.nic, rise.counter}, rise);
    if (!added) sum->second.increase += rise.increase;
  }
  for (auto& entry : sums) rises_.push_back(std::move(entry.second));
  session_->store(record::kInventoryProbe,
                  {"", {}, {{"facts", record::to_table(facts)}, {"counters", record::to_table(rises_)}}});
}

double settled_cpu_rate(world::World& world, double loss, const std::function<double()>& best_so_far) {
  const double line = 1 - threshold::kCpuWarnOfLoss * loss;
  double rate = best_so_far();
  const base::TimePoint end = base::now() + base::Seconds(threshold::kCpuRetestSeconds);
  // All take part, so that a slow one has the same busy neighbours as the others had.
  while (world.max(rate < line * world.max(rate) && base::now() < end ? 1 : 0) > 0) {
    session::pause(world, std::chrono::milliseconds(50));
    rate = best_so_far();
  }
  return rate;
}

session::Result measure_cpus(world::World& world, const world::Placement& placement, double loss) {
  constexpr double kRounds = 100'000;
  const std::vector<int> cpus = placement.own_cpus;
  const auto rates = std::make_shared<std::vector<double>>(std::max<std::size_t>(cpus.size(), 1));
  const double slowest = settled_cpu_rate(world, loss, [&] {
    session::timed_off_main_thread(
        world, "the CPUs", static_cast<int>(rates->size()),
        [=](int index, const auto& /*stop*/) {
          const auto thread = static_cast<std::size_t>(index);
          if (!cpus.empty()) world::bind_this_thread({cpus[thread]});
          for (int repeat = 0; repeat < 12; ++repeat) {
            const base::Stopwatch watch;
            stages::fixed_work(static_cast<std::uint64_t>(kRounds));
            (*rates)[thread] = std::max((*rates)[thread], kRounds / watch.cpu().count());
          }
        },
        [] { return 0; });
    return std::ranges::min(*rates);
  });
  return {"",
          {},
          {{"ranks", record::to_table(std::vector{CpuRow{
                         .rank = world.rank(), .threads = std::ssize(*rates), .work_per_cpu_s = slowest}})}}};
}

void check_storage(world::World& world, const std::string& folder) {
  session::off_main_thread(world, "the data folder " + folder,
                           [folder](const auto& /*stop*/) { return data::open_source(folder)->check(), true; });
}

session::Result measure_storage(session::Session& session, const std::string& folder, base::Seconds time) {
  constexpr std::size_t kMostRetested = 3;
  world::World& world = session.world();
  const std::shared_ptr<data::RankFiles> files = open_rank_files(world, folder, time / 10);
  // Others use the same storage, so it is read flat out for a few seconds only.
  std::vector<StorageRow> rows =
      read_on(world, files, std::min<base::Seconds>(0.35 * time, std::chrono::seconds(3)), "");
  std::vector<StorageRow> ranked = rows;
  std::ranges::stable_sort(ranked, {}, &StorageRow::bytes_per_s);
  const StorageRow typical = ranked[ranked.size() / 2];
  std::erase_if(ranked, [&](const StorageRow& row) {
    return row.bytes_per_s >= (1 - compare::Losses(session.record().settings).storage) * typical.bytes_per_s;
  });
  ranked.resize(std::min(ranked.size(), kMostRetested));
  if (!ranked.empty()) ranked.push_back(typical);
  for (const StorageRow& row : ranked)
    rows.push_back(read_on(world, files,
                           std::min<base::Seconds>(0.5 * time / ranked.size(), std::chrono::seconds(2)),
                           row.host)
                       .at(0));
  return {
      "pread", {{"folder", folder}}, {{"hosts", record::to_table(world.is_root() ? rows : decltype(rows){})}}};
}

}  // namespace stallmap::validate
