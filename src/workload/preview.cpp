#include "workload/preview.hpp"

#include <fmt/format.h>

#include "io/data/sample_stream.hpp"
#include "session/sampling.hpp"

namespace stallmap::workload {
namespace {

constexpr std::size_t kMostHeld = 256;
constexpr base::Bytes kMostHeldBytes = 128 * base::kMiB;
constexpr int kTimedSamples = 8;

/// The same samples on every rank. The bundles that they come in are held too.
class FirstSamples {
 public:
  FirstSamples(const std::shared_ptr<data::RankFiles>& files, stages::Held& held)
      : files_(files.get()), held_(&held), stream_(files), unpacker_(files_) {}

  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] base::Seconds unpacking() const { return unpacker_.spent().wall; }
  std::optional<data::Sample> next(const base::Workers::StopFlag& stop) {
    while (!stop) {
      std::optional<data::Sample> sample = unpacker_.next();
      if (sample) return sample;
      const std::size_t count = files_->list->size();
      if ((ended_ = !stream_.in_a_file() && opened_ == count)) break;
      if (!stream_.in_a_file()) stream_.open(data::shuffled(opened_++, count, UINT64_MAX / 2));
      if (!(sample = read(stop))) break;
      unpacker_.add(std::move(*sample));
    }
    return std::nullopt;
  }
  /// Starting a stream over costs more than going on with it, so enough of one is held for that not to count.
  void hold_more(base::TimePoint end, const base::Workers::StopFlag& stop) {
    if (files_->arrangement.format->order != data::Format::Order::from_start) return;
    while (stream_.in_a_file() && held_->bundles.size() < 16 && base::now() < end && !stop) read(stop);
  }

 private:
  std::optional<data::Sample> read(const base::Workers::StopFlag& stop) {
    std::optional<data::Sample> sample = stream_.next(stop);
    if (sample && sample->bundle) held_->bundles.push_back(*sample);
    return sample;
  }

  data::RankFiles* files_;
  stages::Held* held_;
  data::SampleStream stream_;
  data::Unpacker unpacker_;
  std::size_t opened_ = 0;
  bool ended_ = false;
};

/// Its tensor size is the mean of the stage's results, or 0.
Preview look(const std::shared_ptr<data::RankFiles>& files, const stages::StageKind& kind,
             base::Bytes tensor_size, base::Seconds time, const base::Workers::StopFlag& stop) {
  const std::unique_ptr<stages::Stage> stage = kind.make(0);
  const auto clock = [&] { return base::now() - kind.start_time(); };
  const base::TimePoint began = clock();
  const base::AlignedBuffer tensor(tensor_size);
  Preview preview{.held = {.names = files->list}};
  FirstSamples first(files, preview.held);
  base::Bytes bytes = 0;
  int prepared = 0;
  for (std::size_t tries = 0; tries < kMostHeld && !stop && !first.ended(); ++tries) {
    if (prepared > 0 && (clock() - began > time || bytes > kMostHeldBytes)) break;
    const std::optional<data::Sample> sample = first.next(stop);
    if (!sample) continue;
    if (prepared == 0 || (prepared < kTimedSamples && clock() - began < time / 2)) {
      const base::TimePoint preparing = clock();
      if (const auto flaw = stage->prepare(*sample, tensor.bytes().first(tensor_size));
          flaw != stages::Flaw::none) {
        files->skipped->add(name_of(flaw), sample->name);
        if (prepared == 0) continue;
      }
      // A first call can load libraries and fill caches.
      preview.prep_time = (prepared == 1 ? base::Seconds(0) : preview.prep_time) + (clock() - preparing);
      preview.tensor_size += stage->result_size();
      ++prepared;
    }
    preview.held.add(*sample);
    for (const std::string_view image : sample->more_images) bytes += image.size();
    preview.read_time += sample->read_time;
    bytes += std::max(sample->bytes.size(), sample->stored_size);
  }
  first.hold_more(began + time + kind.start_time(), stop);
  const auto held = static_cast<double>(std::max<std::size_t>(preview.held.samples.size(), 1));
  double in_bundles = 0;
  for (const data::Sample& bundle : preview.held.bundles) in_bundles += bundle.count;
  preview.read_time /= held;
  preview.prep_time =
      preview.prep_time / std::max(prepared - 1, 1) + first.unpacking() / std::max(held, in_bundles);
  preview.tensor_size /= static_cast<base::Bytes>(std::max(prepared, 1));
  return preview;
}

base::Bytes aligned(base::Bytes size) {
  return base::round_up(std::max<base::Bytes>(size, 1), 64);
}

}  // namespace

stages::StageKind open_stage(session::Session& session, const Request& request, const DataSet& data) {
  stages::StageKind stage =
      stages::open_stage(session.world(), data.samples.prep, request.python, data.samples.arrangement.pickled);
  session.leave_out(stage.start_time);
  const double cpu = request.loop ? request.loop->sample_cpu.of(session.world().rank()) : 0;
  return cpu > 0 ? stages::with_cpu_time(std::move(stage), base::Seconds(cpu)) : stage;
}

base::Bytes expected_tensor_size(const Request& request, const stages::StageKind& stage,
                                 base::Bytes sample_size) {
  if (stage.tensor_size > 0) return stage.tensor_size;
  return aligned(
      request.tensor_size.value_or(stage.usual_tensor_size > 0 ? stage.usual_tensor_size : sample_size));
}

Preview preview_alone(world::World& world, const Request& request, const DataSet& data,
                      const stages::StageKind& stage, base::Seconds time) {
  const std::shared_ptr<data::RankFiles> files = open_rank_files(world, request, data);
  const base::Bytes expected = expected_tensor_size(request, stage, data.samples.payload_size);
  stages::get_ready(world, {.stage = stage});
  Preview preview = session::off_main_thread(world, files->a_read(), [=](const base::Workers::StopFlag& stop) {
    return look(files, stage, expected, time, stop);
  });
  if (preview.held.samples.empty()) {
    const record::SkippedRow flaw = files->skipped->totals().at(0);
    throw base::UsageError(
        fmt::format("none of the files tried in {} can be decoded ({}: {}); give --data another folder, or "
                    "read them undecoded with --prep none",
                    data.folder, flaw.example, flaw.reason));
  }
  preview.tensor_size =
      preview.tensor_size > 0 && !request.tensor_size ? aligned(preview.tensor_size) : expected;
  return preview;
}

Preview preview_samples(world::World& world, const Request& request, const DataSet& data,
                        const stages::StageKind& stage, base::Seconds time) {
  Preview preview = preview_alone(world, request, data, stage, time);
  // The first is usable, so any prefix will do.
  for (std::vector<data::Sample>* held : {&preview.held.samples, &preview.held.bundles})
    held->resize(static_cast<std::size_t>(world.min(static_cast<double>(held->size()))));
  preview.tensor_size = static_cast<base::Bytes>(world.max(static_cast<double>(preview.tensor_size)));
  return preview;
}

}  // namespace stallmap::workload
