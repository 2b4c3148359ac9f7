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

struct Loader {
  double cpu_scale = 1;
  double fetched = 0;
  double prepared = 0;
  double last_start = 0;

  /// When the rank can begin this step, if the last one ends at `free_at`.
  double start(double fetch, double cpu, double free_at, double& read_ahead_slot, double& ring_slot) {
    // Samples move one by one, so a batch's prep runs beside its own reads.
    const double prep_begins = std::max(prepared, ring_slot);
    fetched = std::max(fetched, read_ahead_slot) + fetch;
    prepared = std::max(prep_begins + cpu * cpu_scale, fetched);
    read_ahead_slot = prep_begins;
    ring_slot = std::max(prepared, last_start);
    return last_start = std::max(prepared, free_at);
  }
};

}  // namespace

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
  for (const Resource other : record::kResources) {
    if (other != resource) scaled = scaled.without(other);
  }
  return scaled;
}

double QueueModel::step_seconds(const Scale& scale) const {
  const std::string key = record::pack(scale.values) +
                          record::pack(std::array{scale.cached, reduce, exposed_share, host_overhead}) +
                          record::pack(std::array{buckets, read_ahead_batches, ring_batches}) +
                          record::pack(std::array{scale.gpus_alike, starts_with_step, overlap});
  const auto [entry, is_new] = ranks.replayed_.try_emplace(key);
  if (is_new) entry->second = replay(scale);
  return entry->second + checkpoint * scale[Resource::storage];
}

double QueueModel::replay(const Scale& scale) const {
  const std::size_t steps = ranks.steps_;
  // Whole passes over the recorded steps, so that each counts equally.
  const std::size_t pass = base::round_up(48, steps);
  const double first_share = !overlap ? 1 : starts_with_step ? 0 : record::bucket_ready_share(0, buckets);
  const double exposed = exposed_share * reduce * scale[Resource::network];
  const double reduce_time = reduce * scale[Resource::network] - exposed;
  const double fetch_scale = scale[Resource::storage] * (1 - scale.cached);
  const double gpu_scale = scale[Resource::gpu];
  std::vector<Loader> loaders(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const double polling = ranks.polling_share_[rank];
    loaders[rank].cpu_scale = scale[Resource::cpu] * (1 - polling) /
                              (1 - polling * std::min(scale[Resource::cpu], 2.0)) *
                              (1 - scale.cached * ranks.read_share_[rank]);
  }
  Departures read_ahead(read_ahead_batches, ranks.size());
  Departures ring(ring_batches, ranks.size());
  double end = 0;
  double warm = 0;
  for (std::size_t batch = 0; batch < 2 * pass; ++batch) {
    if (batch == pass) warm = end;
    double first_ready = 0;
    double last_ready = 0;
    const std::size_t step = batch % steps;
    std::vector<double>& read_ahead_slots = read_ahead.slots(batch);
    std::vector<double>& ring_slots = ring.slots(batch);
    for (std::size_t rank = 0, at = step * loaders.size(); rank < loaders.size(); ++rank, ++at) {
      const double copy = scale.gpus_alike ? 0 : ranks.copy_[at] * gpu_scale;
      const double compute = (scale.gpus_alike ? ranks.median_compute_[step] : ranks.compute_[at]) * gpu_scale;
      const double start = copy + loaders[rank].start(ranks.fetch_[at] * fetch_scale, ranks.cpu_[at], end,
                                                      read_ahead_slots[rank], ring_slots[rank]);
      first_ready = std::max(first_ready, start + first_share * compute);
      last_ready = std::max(last_ready, start + compute);
    }
    // Buckets become ready at an even pace, so the first or the last one decides when the all-reduce ends.
    end = std::max(first_ready + reduce_time, last_ready + reduce_time / static_cast<double>(buckets)) +
          exposed + host_overhead * scale[Resource::cpu];
  }
  return (end - warm) / static_cast<double>(pass);
}

}  // namespace stallmap::attribution
