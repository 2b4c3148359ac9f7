#include "pipeline/survey.hpp"

#include <fmt/core.h>

#include "probe/sampling.hpp"

namespace stallmap::pipeline {
namespace {

constexpr std::size_t kMostHeld = 256;
constexpr core::Bytes kMostHeldBytes = 128 * core::kMiB;
constexpr int kTimedSamples = 8;

Survey look(io::Shard& shard, const prep::StageKind& kind, core::Bytes tensor_size, core::Seconds time,
            const core::Workers::StopFlag& stop) {
  const core::Stopwatch watch;
  const std::unique_ptr<prep::Stage> stage = kind.make(0);
  const core::AlignedBuffer tensor(tensor_size);
  Survey survey;
  core::Bytes bytes = 0;
  int reads = 0;
  int prepared = 0;
  for (std::size_t i = 0; i < std::min(shard.files.size(), kMostHeld) && !stop; ++i) {
    if (prepared > 0 && (watch.wall() > time || bytes > kMostHeldBytes)) break;
    const std::size_t file = io::shuffled(i, shard.files.size(), UINT64_MAX / 2);
    const core::Stopwatch reading;
    const auto data = shard.read(file, stop);
    survey.read_time += reading.wall();
    ++reads;
    if (!data || stop) continue;
    if (prepared == 0 || (prepared < kTimedSamples && watch.wall() < time / 2)) {
      const core::Stopwatch preparing;
      if (const auto flaw = stage->run(data->bytes(), tensor.bytes().first(tensor_size));
          flaw != prep::Flaw::none) {
        shard.skipped->add(name_of(flaw), shard.files[file]);
        if (prepared == 0) continue;
      }
      survey.prep_time += preparing.wall();
      ++prepared;
    }
    survey.held.push_back({std::string(shard.files[file]), {data->bytes().begin(), data->bytes().end()}});
    bytes += data->bytes_read;
  }
  survey.read_time /= std::max(reads, 1);
  survey.prep_time /= std::max(prepared, 1);
  return survey;
}

}  // namespace

Survey survey_alone(world::World& world, const std::shared_ptr<io::Shard>& shard, const prep::StageKind& stage,
                    core::Bytes tensor_size, core::Seconds time) {
  Survey survey =
      probe::off_main_thread(world, "a read", [=, kind = &stage](const core::Workers::StopFlag& stop) {
        return look(*shard, *kind, tensor_size, time, stop);
      });
  if (survey.held.empty()) {
    const core::SkippedRow flaw = shard->skipped->totals().at(0);
    throw core::UsageError(
        fmt::format("none of the files tried in {} can be decoded ({}: {}); give --data another folder, or "
                    "read them undecoded with --prep none",
                    shard->folder, flaw.example, flaw.reason));
  }
  return survey;
}

Survey survey_samples(world::World& world, const std::shared_ptr<io::Shard>& shard,
                      const prep::StageKind& stage, core::Bytes tensor_size, core::Seconds time) {
  Survey survey = survey_alone(world, shard, stage, tensor_size, time);
  // The first is usable, so any prefix will do.
  survey.held.resize(static_cast<std::size_t>(world.min(static_cast<double>(survey.held.size()))));
  return survey;
}

}  // namespace stallmap::pipeline
