#include "session/session.hpp"

#include <cstdio>

#include "record/schema.hpp"
#include "record/telemetry_rows.hpp"
#include "world/launcher.hpp"

namespace stallmap::session {

Session::Session(world::World& world, base::TimePoint started, Features features)
    : world_(&world), started_(started), features_(features) {
  if (!world.is_root()) return;
  progress_.emplace(stderr, world::stderr_reaches_terminal());
  world.on_tick([this] { progress_->tick(elapsed() - left_out()); });
}

Session::~Session() {
  world_->on_tick(nullptr);
}

void Session::save_to(base::OutputFile file) {
  file_ = std::move(file);
  if (!file_->replaces_a_file()) snapshot(nullptr);
}

std::string Session::saved_path() const {
  return file_ && file_->written() ? file_->path() : "";
}

void Session::set_total_time(base::Seconds total) {
  if (progress_) progress_->set_total(total);
}

void Session::announce(const std::string& text) {
  if (progress_) progress_->note(text);
}

void Session::advance(double done, const std::string& what) {
  if (shows_bar()) progress_.value().advance(done, elapsed() - left_out(), what);
}

void Session::print(const std::string& lines) {
  if (progress_) progress_->clear();
  world_->on_tick(nullptr);
  printing_ = true;
  if (print_) print_(lines);
}

void Session::prepare(const std::string& step, const std::function<void()>& work) {
  if (progress_ && !printing_) progress_->begin(step, elapsed() - left_out());
  world_->agree(step, work);
}

void Session::measure(const std::string& name, const std::string& step, const std::function<Result()>& probe) {
  // Saving before every repetition of a probe would take time in proportion to their square.
  const bool due = record_.probe(name).status != record::probe_status::kPassed || base::now() > next_snapshot_;
  record_.probe(name).status = record::probe_status::kRunning;
  world_->agree("saving the results", [&] {
    if (due) snapshot(nullptr);
  });
  prepare(step, [&] { store(name, telemetry_ ? telemetry_->watch(*world_, probe) : probe()); });
}

void Session::store(const std::string& name, Result result) {
  for (auto& [table_name, table] : result.tables) table = world_->gather(std::move(table));
  record::ProbeRecord& stored = record_.probe(name);
  stored.status = record::probe_status::kPassed;
  stored.backend = std::move(result.backend);
  stored.parameters = std::move(result.parameters);
  for (auto& [table_name, table] : result.tables) stored.tables[table_name] = std::move(table);
}

void Session::append(const std::string& name, const std::map<std::string, record::Table>& tables) {
  for (const auto& [table_name, rows] : tables) {
    const auto [stored, added] = record_.probe(name).tables.try_emplace(table_name, rows);
    if (!added) stored->second.append(rows);
  }
  if (base::now() > next_snapshot_) snapshot(nullptr);
}

void Session::skip(const std::string& name, const std::string& reason) {
  record::ProbeRecord& stored = record_.probe(name);
  stored.status = record::probe_status::kSkipped;
  stored.reason = reason;
}

void Session::note_blame(const world::JobError& failure) {
  if (!failure.gpu_faults || failure.gpu_faults->empty()) return;
  std::vector<record::GpuFaultRow> rows;
  for (const auto& [rank, report] : *failure.gpu_faults) {
    const bool hung = report.kind == world::Report::Kind::stuck_locally;
    rows.push_back({.rank = rank,
                    .kind = report.blame.kind,
                    .pci_addresses = report.blame.pci_addresses,
                    .text = (hung ? "timed out waiting for " : "") + report.text});
  }
  record::ProbeRecord& probe = record_.probe(record::kGpuFaultsProbe);
  probe.status = record::probe_status::kFailed;
  probe.tables["gpus"] = record::to_table(rows);
}

void Session::end(const std::optional<base::Error>& error) {
  if (progress_) progress_->clear();
  world_->on_tick(nullptr);
  record_.elapsed_seconds = elapsed().count();
  record_.status = record::run_status::kComplete;
  if (!error) return;
  const bool interrupted = error->status() == base::ExitStatus::interrupted;
  record_.status = interrupted ? record::run_status::kInterrupted : record::run_status::kFailed;
  record_.error = error->what();
  for (record::ProbeRecord& probe : record_.probes) {
    if (probe.status != record::probe_status::kRunning) continue;
    probe.status = interrupted ? record::probe_status::kInterrupted : record::probe_status::kFailed;
    probe.reason = record_.error;
  }
}

void Session::save(const record::Diagnosis& diagnosis) {
  snapshot(&diagnosis);
}

void Session::discard_file() {
  if (file_) file_->discard();
}

void Session::snapshot(const record::Diagnosis* diagnosis) {
  if (!file_) return;
  record_.elapsed_seconds = elapsed().count();
  const base::Stopwatch watch;
  file_->write(record::encode(record_, diagnosis));
  next_snapshot_ = base::now() + std::max<base::Seconds>(std::chrono::seconds(5), 20 * watch.wall());
}

}  // namespace stallmap::session
