#include "prep/job.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "prep/rows.hpp"
#include "workload/preview.hpp"

namespace stallmap::prep {
namespace {

constexpr base::Seconds kUsualSweep = std::chrono::seconds(20);

}  // namespace

std::vector<int> PrepJob::begin() {
  world_->agree("looking at the nodes",
                [&] { placement_ = world::find_placement(*world_, session_->record()); });
  request_.time = request_.time.value_or(kUsualSweep);
  session_->set_total_time(*request_.time);
  const auto most =
      static_cast<int>(world_->min(workload::prep_threads_for(request_, placement_.rank.cpu_allowance)));
  session_->record().settings["time_seconds"] = request_.time->count();
  session_->record().settings["prep_threads"] = std::int64_t{most};
  std::vector<int> counts;
  for (int threads = 1; threads < most; threads *= 2) counts.push_back(threads);
  counts.push_back(most);
  return counts;
}

void PrepJob::run() {
  const std::vector<int> counts = begin();
  const workload::DataSet data = workload::obtain_data_set(*session_, request_, placement_, scratch_);
  stages::PrepSetup setup{.stage = workload::open_stage(*session_, request_, data),
                          .threads = counts.back(),
                          .seed = request_.seed + (static_cast<std::uint64_t>(world_->rank()) << 32U),
                          .skipped = data.skipped};
  world_->agree("reading the first samples", [&] {
    workload::Preview preview = workload::preview_samples(*world_, request_, data, setup.stage,
                                                          workload::part_of_time(*world_, request_, 0.1));
    setup.held = std::move(preview.held);
    setup.tensor_size = preview.tensor_size;
    // As in the pipeline, tensors go to memory that is not in the cache.
    const auto threads = static_cast<std::size_t>(counts.back());
    const std::size_t places =
        std::max(std::min(3 * request_.batch_size, 256 * base::kMiB / setup.tensor_size), threads);
    setup.tensors = std::make_shared<base::AlignedBuffer>(places * setup.tensor_size);
    std::ranges::fill(setup.tensors->bytes(), std::byte{0});
    stages::get_ready(*world_, setup);
  });
  session_->record().settings["tensor_bytes"] = static_cast<std::int64_t>(setup.tensor_size);
  workload::store_data_set(*session_, data);

  const auto shared = std::make_shared<stages::PrepSetup>(std::move(setup));
  session_->measure(
      kPrepSweepProbe,
      "measuring prep on up to " + base::counted(static_cast<std::size_t>(counts.back()), "thread"), [&] {
        // The first pass warms every worker up.
        const base::Seconds left = request_.time.value() - session_->agreed_elapsed() - base::Seconds(0.2);
        stages::measure_prep(*world_, left / 20, shared);
        std::vector<stages::PrepRow> rows;
        for (const int threads : counts) {
          shared->threads = threads;
          rows.push_back(stages::measure_prep(
              *world_, std::max<base::Seconds>(0.93 * left / counts.size(), std::chrono::milliseconds(100)),
              shared));
        }
        return session::Result{shared->stage.name,
                               {{"held_samples", std::ssize(shared->held.samples)}},
                               {{"ranks", record::to_table(rows)}}};
      });
  workload::store_data_set(*session_, data);
}

std::vector<record::Finding> PrepJob::dry_run() {
  begin();
  std::string problem;
  workload::dry_run_data_set(*session_, request_, problem);
  return session::refusal("data_unusable", problem);
}

}  // namespace stallmap::prep
