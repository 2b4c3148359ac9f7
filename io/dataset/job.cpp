#include "io/dataset/job.hpp"

#include <fmt/format.h>

#include <utility>

#include "io/data/set_folder.hpp"
#include "io/dataset/rows.hpp"
#include "session/sampling.hpp"
#include "world/placement.hpp"

namespace stallmap::dataset {
namespace {

/// Collective. Rank 0 alone asks, and every rank gets the answer.
bool ask_on_root(world::World& world, const std::string& folder, const std::function<bool()>& ask) {
  const auto answer = [&] {
    return session::off_main_thread(world, "the data folder " + folder,
                                    [ask](const auto& /*stop*/) { return std::string(ask() ? "yes" : ""); });
  };
  return !world.on_root(answer).empty();
}

}  // namespace

struct DatasetJob::Tally {
  std::atomic<std::uint64_t> next = 0;
  std::atomic<std::uint64_t> kept = 0;
  std::atomic<std::uint64_t> written = 0;
  std::atomic<std::uint64_t> bytes = 0;
};

std::shared_ptr<DatasetJob::Tally> DatasetJob::go_through_files(bool write, double bytes_to_write) {
  auto tally = std::make_shared<Tally>();
  const auto rank = static_cast<std::uint64_t>(world_->rank());
  const auto ranks = static_cast<std::uint64_t>(world_->size());
  base::Workers workers(threads_, [=, folder = request_.data, spec = request_.spec](
                                      int /*index*/, const base::Workers::StopFlag& stop) {
    const std::unique_ptr<data::Source> source = data::open_source(folder);
    const data::SetWriter write_file = data::set_writer(folder);
    for (std::uint64_t file = 0; !stop && (file = tally->next++ * ranks + rank) < spec.files;) {
      const std::string name = spec.file_name(file);
      const auto make = [&](const auto& take) { return spec.make_file(file, take); };
      if (const auto size = source->size(name); size.problem.empty() && size.value >= spec.least_bytes(file)) {
        ++tally->kept;
      } else if (write && write_file(name, make, tally->bytes, stop)) {
        ++tally->written;
      }
    }
  });
  const base::Stopwatch watch;
  std::uint64_t seen = 0;
  base::TimePoint moved = base::now();
  for (base::Seconds next_note = std::chrono::seconds(1);;) {
    workers.await(std::chrono::milliseconds(100));
    const bool done = workers.finished();
    if (const std::uint64_t progress = tally->next + tally->bytes;
        std::exchange(seen, progress) != progress || done)
      moved = base::now();
    if (base::now() - moved > world_->timeout())
      throw base::MeasurementError(fmt::format("nothing could be written in {} for {}; is its mount stuck?",
                                               request_.data, base::format_duration(world_->timeout())));
    if (write && request_.time && session_->elapsed() > *request_.time) workers.request_stop();
    if (world_->min(done ? 1 : 0) > 0) return tally;
    const double bytes = world_->sum(static_cast<double>(tally->bytes));
    if (bytes == 0) continue;
    const double part = std::min(bytes / bytes_to_write, 1.0);
    const double rate = bytes / watch.wall().count();
    const std::string left =
        base::format_duration(base::Seconds(std::ceil(std::max(bytes_to_write - bytes, 0.0) / rate)));
    session_->advance(request_.time ? std::max(part, session_->elapsed() / *request_.time) : part,
                      fmt::format("writing at {}/s; about {} to go", base::format_size(rate), left));
    if (session_->shows_bar() || watch.wall() < next_note) continue;
    next_note = watch.wall() +
                std::clamp<base::Seconds>(watch.wall() / 4, std::chrono::seconds(2), std::chrono::seconds(60));
    session_->announce(fmt::format("wrote {} of {} ({}), at {}/s; about {} to go", base::format_size(bytes),
                                   base::format_size(bytes_to_write), base::format_percent(part),
                                   base::format_size(rate), left));
  }
}

double DatasetJob::count_missing() {
  // A set that was begun as plain files, for want of the workload's own format, stays one.
  workload::DataSpec plain = request_.spec;
  plain.arrangement.format = &data::plain_files();
  if (request_.format == nullptr && request_.spec.arrangement.shards() &&
      ask_on_root(*world_, request_.data, [folder = request_.data, text = plain.description()] {
        return data::read_manifest(*data::open_source(folder)).value_or(data::Manifest{}).description == text;
      })) {
    request_.spec = plain;
    session_->record().settings["format"] = plain.arrangement.format->name;
  }
  const bool begun =
      ask_on_root(*world_, request_.data, [folder = request_.data, text = request_.spec.description()] {
        return data::check_set_folder(folder, text);
      });
  return static_cast<double>(request_.spec.files) -
         (begun ? world_->sum(static_cast<double>(go_through_files(false, 0)->kept)) : 0);
}

void DatasetJob::check_room(double files) {
  ask_on_root(*world_, request_.data, [folder = request_.data, files, each = request_.spec.file_bytes()] {
    return data::check_set_room(folder, files, each), true;
  });
}

void DatasetJob::run() {
  world_->agree("looking at the nodes", [&] { world::find_placement(*world_, session_->record()); });
  const std::string& folder = request_.data;
  double bytes = 0;
  world_->agree("looking at the folder", [&] {
    const double missing = count_missing();
    check_room(missing);
    bytes = missing * request_.spec.file_bytes();
    world_->on_root([&] {
      manifest_ = session::off_main_thread(*world_, "the data folder " + folder,
                                           [folder, text = request_.spec.description()](const auto& /*stop*/) {
                                             return std::shared_ptr(data::begin_manifest(folder, text));
                                           });
      return std::string();
    });
    // A network file system can take a moment to show a new file.
    for (int tries = 0;
         !session::off_main_thread(*world_, "the data folder " + folder,
                                   [folder](const auto& /*stop*/) { return data::sees_manifest(folder); });
         ++tries) {
      if (tries == 10)
        throw base::UsageError(
            fmt::format("{} is not the folder that rank 0 sees; for a disk of each node's own, run stallmap "
                        "dataset on each node alone",
                        folder));
      session::pause(*world_, world_->timeout() / 40);
    }
  });
  double present = 0;
  session_->measure(kDatasetProbe, "writing the data set", [&] {
    const base::Stopwatch watch;
    const std::shared_ptr<Tally> tally = go_through_files(true, bytes);
    present = world_->sum(static_cast<double>(tally->kept + tally->written));
    if (manifest_ && present == static_cast<double>(request_.spec.files))
      session::off_main_thread(
          *world_, "the data folder " + folder,
          [manifest = manifest_](const auto& /*stop*/) { return manifest->finish(), true; });
    const DatasetRow row{.rank = world_->rank(),
                         .files = record::whole(tally->written),
                         .bytes = record::whole(tally->bytes),
                         .kept_files = record::whole(tally->kept),
                         .seconds = watch.wall().count()};
    return session::Result{
        "write", {{"threads", std::int64_t{threads_}}}, {{"ranks", record::to_table(std::vector{row})}}};
  });
}

std::vector<record::Finding> DatasetJob::dry_run() {
  const char* kind = "data_unusable";
  try {
    const double missing = count_missing();
    kind = "too_large";
    check_room(missing);
  } catch (const base::UsageError& error) {
    return session::refusal(kind, error.what());
  }
  return {};
}

}  // namespace stallmap::dataset
