#include "attribution/replay.hpp"

#include <algorithm>

#include "base/statistics.hpp"
#include "record/packing.hpp"
#include "record/step_rows.hpp"

namespace stallmap::attribution {
namespace {

using record::Resource;

/// Every rank's bounded queue, as the times at which its last few batches left it.
class Departures {
 public:
  Departures(std::size_t depth, std::size_t ranks)
      : times_(std::max<std::size_t>(depth, 1), std::vector<double>(ranks)) {}
  /// By rank: when there is room for this batch, until it is set to when this batch leaves.
  std::vector<double>& slots(std::size_t batch) { return times_[batch % times_.size()]; }

 private:
  std::vector<std::vector<double>> times_;
};

struct Feed {
  double fetch_scale = 1;
  double cpu_scale = 1;
  double fetched = 0;
  double prepared = 0;
  double last_start = 0;

  /// When the rank can begin this step, if the last one ends at `free_at`.
  double start(double fetch, double cpu, double free_at, double& read_ahead_slot, double& ring_slot) {
    // Samples move one by one, so a batch's prep runs beside its own reads.
    const double prep_begins = std::max(prepared, ring_slot);
    fetched = std::max(fetched, read_ahead_slot) + fetch * fetch_scale;
    prepared = std::max(prep_begins + cpu * cpu_scale, fetched);
    read_ahead_slot = prep_begins;
    ring_slot = std::max(prepared, last_start);
    return last_start = std::max(prepared, free_at);
  }
};

/// Whole passes over the recorded steps, so that each counts equally.
std::size_t pass_over(std::size_t steps) {
  return base::round_up(48, steps);
}

}  // namespace

/// Every rank's loader, with its queues.
class QueueModel::Feeds {
 public:
  Feeds(const QueueModel& model, const Scale& scale)
      : services_(&model.ranks),
        copy_scale_(scale.gpus_alike ? 0 : scale[Resource::gpu]),
        feeds_(model.ranks.size()),
        read_ahead_(model.read_ahead_batches, feeds_.size()),
        ring_(model.ring_batches, feeds_.size()) {
    for (std::size_t rank = 0; rank < feeds_.size(); ++rank) {
      const double polling = services_->polling_share_[rank];
      feeds_[rank].fetch_scale =
          scale[Resource::storage] * (1 - scale.cached) * scale.of_rank(Resource::storage, rank);
      feeds_[rank].cpu_scale = scale[Resource::cpu] * scale.of_rank(Resource::cpu, rank) * (1 - polling) /
                               (1 - polling * std::min(scale[Resource::cpu], 2.0)) *
                               (1 - scale.cached * services_->read_share_[rank]);
      double& cpu_scale = feeds_[rank].cpu_scale;
      if (rank < model.throttled.size() && model.throttled[rank] > 0 && cpu_scale > 0 &&
          scale.of_rank(Resource::cpu, rank) == 1)
        cpu_scale = shared_step(model.throttled[rank], 1, scale[Resource::gpu], cpu_scale);
    }
  }

  /// Those of the harness are filled within any pass.
  [[nodiscard]] static std::size_t depth() { return 0; }

  /// Calls `begin(rank, time)` with the time at which each rank's batch is on its device.
  template <class FreeAt, class Begin>
  void feed(std::size_t batch, const FreeAt& free_at, const Begin& begin) {
    std::vector<double>& read_ahead = read_ahead_.slots(batch);
    std::vector<double>& ring = ring_.slots(batch);
    const Services& times = *services_;
    const double copy_scale = copy_scale_;
    const std::size_t count = feeds_.size();
    for (std::size_t rank = 0, at = batch % times.steps_ * count; rank < count; ++rank, ++at) {
      begin(rank,
            times.copy_[at] * copy_scale + feeds_[rank].start(times.fetch_[at], times.cpu_[at], free_at(rank),
                                                              read_ahead[rank], ring[rank]));
    }
  }

 private:
  const Services* services_;
  double copy_scale_;
  std::vector<Feed> feeds_;
  Departures read_ahead_;
  Departures ring_;
};

Services::Services(const std::vector<std::vector<Service>>& ranks) : steps_(ranks.front().size()) {
  for (std::vector<double>* station : {&fetch_, &cpu_, &copy_, &compute_})
    station->reserve(steps_ * ranks.size());
  for (std::size_t step = 0; step < steps_; ++step) {
    for (const std::vector<Service>& own : ranks) {
      fetch_.push_back(own[step].fetch);
      cpu_.push_back(own[step].cpu);
      copy_.push_back(own[step].copy);
      compute_.push_back(own[step].compute);
    }
    median_compute_.push_back(base::low_median({compute_.end() - std::ssize(ranks), compute_.end()}));
  }
  for (const std::vector<Service>& own : ranks) {
    read_share_.push_back(own.front().read_share);
    polling_share_.push_back(own.front().polling_share);
  }
}

std::vector<Service> Services::operator[](std::size_t rank) const {
  std::vector<Service> own;
  own.reserve(steps_);
  for (std::size_t at = rank; at < fetch_.size(); at += size())
    own.push_back({fetch_[at], cpu_[at], copy_[at], compute_[at], read_share_[rank], polling_share_[rank]});
  return own;
}

void Services::rescale(std::size_t rank, Resource resource, double factor) {
  std::vector<double>& station = resource == Resource::storage ? fetch_ : cpu_;
  for (std::size_t at = rank; at < station.size(); at += size()) station[at] *= factor;
  replayed_.clear();
}

Scale Scale::times(Resource resource, double factor) const {
  Scale scaled = *this;
  scaled[resource] *= factor;
  return scaled;
}

Scale Scale::without(Resource resource) const {
  Scale scaled = resource == Resource::gpu ? *this : times(resource, 0);
  scaled.gpus_alike = gpus_alike || resource == Resource::gpu;
  return scaled;
}

Scale Scale::only(Resource resource) const {
  Scale scaled = *this;
  for (const Resource other : record::kCauses) {
    if (other != resource) scaled = scaled.without(other);
  }
  return scaled;
}

std::vector<double> QueueModel::compute_scales(const Scale& scale, std::size_t count) const {
  std::vector<double> scales(count, scale[Resource::gpu]);
  for (std::size_t rank = 0; rank < count && !scale.gpus_alike; ++rank)
    scales[rank] *= scale.of_rank(Resource::gpu, job ? job->places[rank] : rank);
  return scales;
}

/// The rank with the least CPU is the one that the others wait for.
double QueueModel::overhead(const Scale& scale) const {
  const std::vector<double>& mended = scale.by_rank[Resource::cpu];
  return host_overhead * scale[Resource::cpu] * (mended.empty() ? 1 : std::ranges::min(mended)) + unseen;
}

template <class Feeder>
double QueueModel::replay_meetings(const Scale& scale, Feeder feeds, std::size_t count) const {
  const std::size_t steps = meeting->steps.size();
  // A deep queue takes long to fill or to drain.
  const std::size_t pass =
      std::max(pass_over(steps), base::round_up(std::min<std::size_t>(3 * feeds.depth(), 768), steps));
  const std::vector<double> gpu_scales = compute_scales(scale, count);
  const double between_steps = overhead(scale);
  std::vector<double> clocks(count);
  double warm = 0;
  for (std::size_t batch = 0; batch < 2 * pass; ++batch) {
    if (batch == pass) warm = base::maximum(clocks);
    const std::size_t step = batch % steps;
    feeds.feed(
        batch, [&](std::size_t rank) { return clocks[rank]; },
        [&](std::size_t rank, double start) { clocks[rank] = start; });
    const Meeting::Step& met = meeting->steps[step];
    const double* computes = &meeting->computes[step * count];
    double all_there = 0;
    for (std::size_t rank = 0; rank < count; ++rank)
      all_there = std::max(all_there, clocks[rank] + (scale.gpus_alike ? met.typical_compute : computes[rank]) *
                                                         gpu_scales[rank]);
    const double transfer =
        job ? job->buckets.exposed(met.transfer, scale[Resource::network], scale[Resource::gpu])
            : met.transfer * scale[Resource::network];
    std::ranges::fill(clocks, all_there + transfer + between_steps);
  }
  return (base::maximum(clocks) - warm) / static_cast<double>(pass);
}

double QueueModel::replay_schedule(const Scale& scale) const {
  const std::size_t count = job->ranks.size();
  const double uneven = scale[Resource::imbalance];
  const Pace pace{.stages = uneven * scale.job.stages,
                  .batches = uneven * scale.job.batches,
                  .devices = scale.gpus_alike ? 0.0 : 1.0,
                  .network = scale[Resource::network],
                  .compute = compute_scales(scale, count)};
  JobFeeds feeds(*job, scale, fetch_fit);
  const auto delay = [&](std::size_t step, const std::vector<double>& clocks, std::vector<double>& delays) {
    feeds.feed(
        step, [&](std::size_t rank) { return clocks[rank]; },
        [&](std::size_t rank, double start) { delays[rank] = start - clocks[rank]; });
  };
  return schedule->replay(pace, delay, 3 * feeds.depth()) + overhead(scale) -
         (1 - uneven * scale.job.bubble) * schedule->losses.bubble * scale[Resource::gpu];
}

double QueueModel::step_seconds(Scale scale) const {
  scale.cached *= 1 - cached_cost;
  std::string key = record::pack(scale.values) +
                    record::pack(std::array{scale.cached, reduce, exposed_share, host_overhead, unseen}) +
                    record::pack(std::array{buckets, read_ahead_batches, ring_batches}) +
                    record::pack(std::array{scale.gpus_alike, starts_with_step, overlap}) +
                    (job ? record::pack(fetch_fit) + scale.job.key() : "");
  key += record::pack(throttled.size());
  for (const std::vector<double>& factors : scale.by_rank.values) {
    key += record::pack(factors.size());
    for (const double factor : factors) key += record::pack(factor);
  }
  const auto [entry, is_new] = ranks.replayed_.try_emplace(key);
  if (job) {
    if (is_new)
      entry->second = schedule ? replay_schedule(scale)
                               : replay_meetings(scale, JobFeeds(*job, scale, fetch_fit), job->ranks.size());
    return entry->second + job->rare_seconds(scale);
  }
  if (is_new)
    entry->second = meeting ? replay_meetings(scale, Feeds(*this, scale), ranks.size()) : replay(scale);
  return entry->second + checkpoint * scale[Resource::storage];
}

double QueueModel::replay(const Scale& scale) const {
  const std::size_t steps = ranks.steps_;
  const std::size_t pass = pass_over(steps);
  const double first_share = !overlap ? 1 : starts_with_step ? 0 : record::bucket_ready_share(0, buckets);
  const double exposed = exposed_share * reduce * scale[Resource::network];
  const double reduce_time = reduce * scale[Resource::network] - exposed;
  const std::vector<double> gpu_scales = compute_scales(scale, ranks.size());
  const double between_steps = overhead(scale);
  Feeds feeds(*this, scale);
  double end = 0;
  double warm = 0;
  for (std::size_t batch = 0; batch < 2 * pass; ++batch) {
    if (batch == pass) warm = end;
    double first_ready = 0;
    double last_ready = 0;
    const std::size_t step = batch % steps;
    const double* computes = &ranks.compute_[step * ranks.size()];
    feeds.feed(
        batch, [end](std::size_t) { return end; },
        [&](std::size_t rank, double start) {
          const double compute =
              (scale.gpus_alike ? ranks.median_compute_[step] : computes[rank]) * gpu_scales[rank];
          first_ready = std::max(first_ready, start + first_share * compute);
          last_ready = std::max(last_ready, start + compute);
        });
    // Buckets become ready at an even pace, so the first or the last one decides when the all-reduce ends.
    end = std::max(first_ready + reduce_time, last_ready + reduce_time / static_cast<double>(buckets)) +
          exposed + between_steps;
  }
  return (end - warm) / static_cast<double>(pass);
}

}  // namespace stallmap::attribution
