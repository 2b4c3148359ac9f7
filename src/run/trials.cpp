#include "run/trials.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "attribution/judge/thresholds.hpp"
#include "base/files.hpp"
#include "io/data/fetch_probe.hpp"
#include "io/data/s3/location.hpp"
#include "record/packing.hpp"
#include "session/sampling.hpp"
#include "world/machine.hpp"

namespace stallmap::run {
namespace {

using Partners = std::array<int, kLinkRounds>;

/// A rank meets the rank in the same place on the other node, so that every rail carries its share.
std::string plan_partners(const std::vector<record::RankRow>& ranks) {
  std::map<std::string, std::size_t> index;
  std::vector<std::vector<int>> nodes;
  for (const record::RankRow& rank : ranks) {
    if (index.try_emplace(rank.host, nodes.size()).second) nodes.emplace_back();
    nodes[index[rank.host]].push_back(static_cast<int>(rank.rank));
  }
  std::string plan;
  for (const record::RankRow& rank : ranks) {
    Partners partners{};
    for (int round = 0; round < kLinkRounds; ++round) {
      const int other = link_partner(round, static_cast<int>(index[rank.host]), static_cast<int>(nodes.size()));
      const bool there = other >= 0 && rank.local_rank < std::ssize(nodes[static_cast<std::size_t>(other)]);
      partners.at(static_cast<std::size_t>(round)) =
          there ? nodes[static_cast<std::size_t>(other)][static_cast<std::size_t>(rank.local_rank)] : -1;
    }
    plan += record::pack(partners);
  }
  return plan;
}

/// Lets new threads run on any CPU that the kernel allows the job.
class Unbound : base::Immovable {
 public:
  Unbound() {
    std::vector<int> all(8192);
    std::iota(all.begin(), all.end(), 0);
    world::bind_this_thread(all);
  }
  ~Unbound() {
    try {
      world::bind_this_thread(before_);
    } catch (const base::Error&) {  // NOLINT(bugprone-empty-catch): its CPUs have been taken away meanwhile
    }
  }

 private:
  std::vector<int> before_ = world::inspect_machine().cpus;
};

}  // namespace

int link_partner(int round, int node, int nodes) {
  // The last of 5, 9, ... nodes would otherwise meet only one other.
  if (round == 3) return nodes % 4 != 1 ? -1 : node == 0 ? nodes - 1 : node == nodes - 1 ? 0 : -1;
  const int shifted = (node + nodes - 1) % nodes;
  const int partner = round == 0 ? node ^ 1 : round == 1 ? shifted ^ 1 : node ^ 2;
  if (partner >= nodes) return -1;
  return round == 1 ? (partner + 1) % nodes : partner;
}

session::Result Trials::links(base::Seconds time, base::Seconds reduce_time, const record::Table& ranks) {
  constexpr int kRepeats = 3;
  const std::string plan =
      world_->on_root([&] { return plan_partners(record::from_table<record::RankRow>(ranks)); });
  const auto partners = record::Unpacker(std::string_view(plan).substr(
                                             sizeof(Partners) * static_cast<std::size_t>(world_->rank())))
                            .take<Partners>();
  // An all-reduce takes about as long as two exchanges of the whole gradient over the slowest link.
  const double share =
      std::min(2 * (time / (3 * kRepeats)) / (reduce_time * training_->traffic->largest_share()) /
                   static_cast<double>(world_->max(static_cast<double>(placement_->node.ranks))),
               1.0);
  const transport::Operation part = training_->traffic->first_part(share);
  std::vector<LinkRow> rows;
  for (const int partner : partners) {
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      world_->barrier();
      if (partner < 0) continue;
      const base::Stopwatch watch;
      training_->communicator->exchange(partner, part);
      world_->wait("another node", world::WaitOn::peers, [&] { return training_->communicator->poll(); });
      rows.push_back({.rank = world_->rank(),
                      .partner = partner,
                      .repeat = repeat,
                      .bytes = static_cast<std::int64_t>(part.count * sizeof(float)),
                      .seconds = watch.wall().count()});
    }
  }
  training_->traffic->clear();
  return {training_->communicator->backend(), {}, {{"pairs", record::to_table(rows)}}};
}

session::Result Trials::more_readers(base::Seconds time, base::Seconds file_time) {
  // Reads that have begun must end, and where bandwidth is the limit more of them take longer.
  const int threads = request_->read_threads * (4 * request_->read_threads * file_time < time ? 4 : 2);
  const data::FetchRow row = data::measure_fetch(*world_, time, training_->files, threads, std::nullopt);
  return {"pread", {}, {{"ranks", record::to_table(std::vector{row})}}};
}

std::shared_ptr<data::RankFiles> Trials::warm_files(base::Seconds time) {
  constexpr std::size_t kMostFiles = 64;
  const std::shared_ptr<data::RankFiles>& all = training_->files;
  if (!all->arrangement.whole_files() || data::in_object_store(request_->data)) return nullptr;
  return session::off_main_thread(
      *world_, all->a_read(), [all, time, engine = request_->reading.engine](const auto& stop) {
        const auto among = [&](const std::shared_ptr<const data::FileList>& list) {
          return std::make_shared<data::RankFiles>(
              data::open_source(all->source->location(), {data::ReadMethod::cached, engine}), list,
              all->arrangement, data::Dealing{}, all->skipped);
        };
        const auto read = std::make_shared<data::FileList>();
        data::SampleStream stream(among(all->list));
        for (const base::TimePoint end = base::now() + time;
             !stop && (read->empty() || (base::now() < end && read->size() < kMostFiles &&
                                         stream.cost().bytes < 256 * base::kMiB));) {
          stream.open(all->order.next());
          if (const std::optional<data::Sample> sample = stream.next(stop)) read->add(sample->name);
        }
        return among(read);
      });
}

session::Result Trials::cached_reads(base::Seconds time) {
  const data::FetchRow row =
      data::measure_fetch(*world_, time / 2, warm_files(time / 4), request_->read_threads, std::nullopt);
  return {"pread", {}, {{"ranks", record::to_table(std::vector{row})}}};
}

session::Result Trials::one_prep_thread(base::Seconds time) {
  const auto setup = std::make_shared<stages::PrepSetup>(*training_->prep);
  setup->threads = placement_->rank.local_rank == 0 ? 1 : 0;
  return {setup->stage.name,
          {},
          {{"ranks", record::to_table(std::vector{stages::measure_prep(*world_, time, setup)})}}};
}

bool Trials::bound() const {
  return placement_->rank.cores == 1 && placement_->node.cores >= 2 * placement_->node.ranks &&
         !(placement_->rank.cpu_quota <= 1);
}

int Trials::possible_prep_threads(double blocked) const {
  double cpus = placement_->rank.cpu_allowance;
  if (bound()) {
    // The rest of a shared node belongs to other jobs.
    const double granted =
        std::strtod(base::environment_variable("SLURM_CPUS_ON_NODE").value_or("inf").c_str(), nullptr);
    cpus = std::min(static_cast<double>(placement_->node.cpus), granted) /
           static_cast<double>(placement_->node.ranks);
  }
  if (blocked > attribution::threshold::kMainPart)
    cpus = std::max(cpus, std::min(cpus / (1 - blocked), 4.0 * training_->prep->threads));
  const std::size_t places = training_->prep->tensors->size() / training_->prep->tensor_size;
  return std::max(static_cast<int>(std::min(cpus, static_cast<double>(places))), training_->prep->threads);
}

session::Result Trials::more_prep_threads(base::Seconds time, double blocked) {
  const auto setup = std::make_shared<stages::PrepSetup>(*training_->prep);
  setup->threads = possible_prep_threads(blocked);
  std::optional<Unbound> unbound;
  if (bound() && setup->threads > training_->prep->threads) unbound.emplace();
  const double any_unbound = world_->max(unbound ? 1 : 0);
  return {setup->stage.name,
          {{"unbound", static_cast<std::int64_t>(any_unbound)}},
          {{"ranks", record::to_table(std::vector{stages::measure_prep(*world_, time, setup)})}}};
}

base::Seconds Trials::reduce_latency() {
  base::Seconds least = base::Seconds::max();
  for (int repeat = 0; repeat < 5; ++repeat) {
    const base::Stopwatch watch;
    training_->communicator->start(training_->traffic->first_part(0));
    world_->wait("the all-reduce", world::WaitOn::peers, [&] { return training_->communicator->poll(); });
    // The first lines the ranks up.
    if (repeat > 0) least = std::min(least, watch.wall());
  }
  training_->traffic->clear();
  return base::Seconds(world_->low_median(least.count()));
}

}  // namespace stallmap::run
