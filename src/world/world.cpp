#include "world/world.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "record/packing.hpp"
#include "world/backoff.hpp"
#include "world/machine.hpp"
#include "world/mpi.hpp"
#include "world/mpi_part.hpp"
#include "world/signals.hpp"
#include "world/state.hpp"
#include "world/tags.hpp"

namespace stallmap::world {
namespace {

Report report_of_current_exception() {
  try {
    throw;
  } catch (const Recall& recall) {
    return recall.report;
  } catch (const base::GpuFault& fault) {
    return {Report::Kind::error, fault.status(), fault.what(), fault.blame()};
  } catch (const base::Error& error) {
    return {Report::Kind::error, error.status(), error.what()};
  } catch (const std::bad_alloc&) {
    return {Report::Kind::error, base::ExitStatus::failed, "out of memory"};
  } catch (const std::exception& error) {
    return {Report::Kind::error, base::ExitStatus::failed, error.what()};
  }
}

double unpack_number(const std::string& bytes) {
  return record::Unpacker(bytes).take<double>();
}

std::string pack_texts(const std::vector<std::string>& texts) {
  std::string packed;
  for (const std::string& text : texts) packed += record::pack_text(text);
  return packed;
}

std::vector<std::string> unpack_texts(const std::string& packed) {
  std::vector<std::string> texts;
  for (record::Unpacker parts(packed); !parts.empty();) texts.emplace_back(parts.take_text());
  return texts;
}

void keep_larger(std::string& best, const std::string& other) {
  if (unpack_number(other) > unpack_number(best)) best = other;
}

}  // namespace

World::World(base::Seconds timeout, bool times_mpi)
    : state_(std::make_unique<State>(timeout, uses_mpi() ? std::optional(times_mpi) : std::nullopt)) {
  catch_stop_signals();
  wake_promptly();
}

World::World(base::Seconds timeout, Alone /*alone*/) : state_(std::make_unique<State>(timeout, std::nullopt)) {}

World::~World() = default;

int World::rank() const {
  return state_->place.rank;
}
int World::size() const {
  return state_->place.size;
}
const std::string& World::host() const {
  return state_->host;
}
base::Seconds World::timeout() const {
  return state_->timeout;
}
bool World::speaks() const {
  return state_->roll_call.speaks();
}

void World::set_timeout(base::Seconds timeout) {
  state_->timeout = timeout;
  state_->watchdog.set_limit(watchdog_limit(timeout));
  if (state_->lifeline) state_->lifeline->set_timeout(timeout);
}

void World::avoid_dead_paths() {
  state_->checks_paths = true;
}

const Reachability& World::paths() const {
  return state_->paths;
}

void World::on_tick(std::function<void()> tick) {
  state_->tick = std::move(tick);
}

void World::abandon(std::shared_ptr<void> memory) {
  state_->abandoned.push_back(std::move(memory));
}

void World::agree(const std::string& step, const std::function<void()>& work) {
  const std::string outer_step = std::exchange(state_->step, step);
  state_->watchdog.set_step(step);
  try {
    if (!std::exchange(state_->hosts_known, true)) state_->meet(*this);
    work();
    barrier();
  } catch (const JobError&) {
    throw;
  } catch (...) {
    state_->vote.reset();
    const Report report = report_of_current_exception();
    if (state_->lifeline) state_->lifeline->raise(report);
    const JobError verdict = state_->roll_call.hold(report, step, timeout());
    state_->watchdog.set_step("stopping");
    throw JobError(verdict);
  }
  state_->step = outer_step;
  state_->watchdog.set_step(outer_step);
}

void World::start_nccl(const std::function<void()>& work) {
  const base::Stopwatch watch;
  state_->set_starting_nccl(true);
  const std::unique_ptr<State, void (*)(State*)> end(state_.get(),
                                                     [](State* own) { own->set_starting_nccl(false); });
  agree("starting NCCL, for which --nccl-timeout allows " + base::format_duration(state_->patience()), work);
  state_->nccl_time += watch.wall();
}

void World::set_nccl_timeout(base::Seconds timeout) {
  state_->nccl_timeout = timeout;
}

base::Seconds World::nccl_start_time() const {
  return state_->nccl_time;
}

void World::wait_for_gpu(const std::function<base::Poll()>& poll, std::string_view what,
                         const std::string& pci_addresses) try {
  wait(what, WaitOn::this_rank, poll);
} catch (Recall& recall) {
  if (recall.report.kind == Report::Kind::stuck_locally) recall.report.blame = {"gpu_hung", pci_addresses};
  throw;
}

void World::wait(std::string_view what, WaitOn on, const std::function<base::Poll()>& poll) {
  base::TimePoint last_advance = base::now();
  const auto stuck = [&] {
    return Report{on == WaitOn::peers ? Report::Kind::stuck_on_peers : Report::Kind::stuck_locally,
                  base::ExitStatus::failed, std::string(what)};
  };
  // Its peers can time out a moment before the rank that holds them up does.
  const auto if_recalled = [&] {
    return on == WaitOn::this_rank && base::now() - last_advance > timeout() / 2 ? stuck() : Report{};
  };
  for (Backoff backoff;;) {
    state_->attend(std::ref(if_recalled));
    if (state_->vote) state_->vote->poll();
    const base::Poll found = poll();
    if (found.done) return;
    const base::TimePoint now = base::now();
    if (found.advanced || (found.due > now && found.due != base::TimePoint::max())) last_advance = now;
    if (now - last_advance > state_->patience()) throw Recall{stuck()};
    backoff.after(found);
  }
}

void World::keep_alive() {
  state_->attend([] { return Report{}; });
}

void World::on_last_resort(std::function<base::ExitStatus(const JobError&)> conclude) {
  state_->last_resort = std::move(conclude);
}

void World::open_lifeline() {
  if (std::exchange(state_->lifeline_open, true)) return;
  if (size() == 1) state_->start_lifeline(*this, new_token(), true);
  Lifeline& lifeline = state_->lifeline.value();

  const int backup_root = state_->roll_call.backup_root();
  std::vector<std::string> everyone = gather(Contact::pack(host(), lifeline.endpoint(), state_->interfaces));
  if (is_root() && size() > 1) swap(backup_root, pack_texts(everyone));
  if (rank() == backup_root) everyone = unpack_texts(swap(0, ""));
  std::vector<Contact> contacts;
  contacts.reserve(everyone.size());
  for (const std::string& packed : everyone)
    contacts.push_back(Contact::unpack(packed, host(), state_->interfaces));
  if (!contacts.empty()) lifeline.set_contacts(std::move(contacts));
  barrier();
  std::string silent;
  const std::map<int, Report> heard = is_root() ? lifeline.call_roll() : std::map<int, Report>{};
  for (int other = 1; is_root() && other < size(); ++other)
    silent += heard.contains(other) ? "" : record::pack(other);
  silent = broadcast(silent);
  std::set<int> unheard;
  for (record::Unpacker ranks(silent); !ranks.empty();) unheard.insert(ranks.take<int>());
  if (unheard.erase(rank()) > 0) unheard.insert(0);
  lifeline.set_unheard(unheard);
  state_->roll_call.set_second_channel([&lifeline, unheard] {
    std::map<int, Report> reports = lifeline.call_roll();
    for (const int other : unheard) reports.try_emplace(other);
    return reports;
  });
}

void World::start_together() {
  barrier();
  if (!state_->has_mpi || !paths().silent.empty()) return;  // MPI's own could cross a silent path
  blocking("each other", [](Pulse& /*pulse*/) { mpi().barrier(); });
}

void World::blocking(std::string_view what, const std::function<void(Pulse&)>& work, WaitOn on) {
  if (!state_->lifeline_open) throw std::logic_error("blocking() needs open_lifeline()");
  state_->lifeline.value().set_timeout(state_->patience());
  Pulse& pulse = state_->lifeline->enter(state_->step, what, on == WaitOn::this_rank);
  const std::unique_ptr<State, void (*)(State*)> leave(state_.get(), [](State* own) {
    own->lifeline.value().leave();
    own->lifeline->set_timeout(own->timeout);
  });
  work(pulse);
}

void World::barrier() {
  state_->exchange(*this, "", {});
}

std::string World::broadcast(std::string value) {
  return state_->exchange(*this, is_root() ? std::move(value) : "", {});
}

std::string World::on_root(const std::function<std::string()>& work) {
  std::string outcome;
  try {
    if (is_root()) outcome = work() + '+';
  } catch (const base::UsageError& error) {
    outcome = std::string(error.what()) + '-';
  }
  outcome = broadcast(std::move(outcome));
  const bool refused = outcome.back() == '-';
  outcome.pop_back();
  if (refused) throw base::UsageError(outcome);
  return outcome;
}

std::vector<std::string> World::gather(std::string_view value) {
  const auto append = [](std::string& all, const std::string& more) { all += more; };
  const std::string all =
      state_->exchange(*this, record::pack(rank()) + record::pack_text(value), {append, false});
  std::vector<std::string> values(is_root() ? static_cast<std::size_t>(size()) : 0);
  for (record::Unpacker parts(all); !parts.empty();) {
    const auto source = static_cast<std::size_t>(parts.take<int>());
    values.at(source) = parts.take_text();
  }
  return values;
}

record::Table World::gather(record::Table table) {
  const std::vector<std::string> parts = gather(is_root() ? "" : record::pack_rows(table));
  for (std::size_t source = 1; source < parts.size(); ++source)
    record::Unpacker(parts[source]).take_rows(table);
  return table;
}

std::vector<std::string> World::all_gather(std::string_view value) {
  return unpack_texts(broadcast(pack_texts(gather(value))));
}

std::string World::swap(int partner, std::string value) {
  state_->messenger.send(partner, tag::kSwap, std::move(value));
  std::optional<Message> theirs;
  wait("another node", WaitOn::peers, [&] {
    if (!theirs) theirs = state_->messenger.receive(tag::kSwap);
    return base::Poll{.done = theirs && state_->messenger.flushed(), .slack = 0.125};
  });
  return std::move(theirs.value().body);
}

double World::max(double value) {
  return unpack_number(state_->exchange(*this, record::pack(value), {keep_larger}));
}

double World::sum(double value) {
  const auto add = [](std::string& total, const std::string& more) {
    total = record::pack(unpack_number(total) + unpack_number(more));
  };
  return unpack_number(state_->exchange(*this, record::pack(value), {add}));
}

double World::patient_max(double value) {
  Exchange exchange = state_->begin(record::pack(value), {keep_larger});
  base::TimePoint next_look = base::now() + timeout() / 2;
  wait("each other", WaitOn::peers, [&] {
    base::Poll poll = exchange.poll();
    if (base::now() < next_look) return poll;
    next_look = base::now() + timeout() / 2;
    poll.advanced = state_->lifeline.value().job_is_alive();
    return poll;
  });
  state_->last_agreement = base::now();
  return unpack_number(exchange.take_result());
}

double World::low_median(double value) {
  std::vector<double> values;
  for (const std::string& part : gather(record::pack(value)))
    values.push_back(record::Unpacker(part).take<double>());
  std::erase_if(values, [](double own) { return std::isnan(own); });
  return record::Unpacker(broadcast(record::pack(base::low_median(values)))).take<double>();
}

void World::cast_vote(unsigned bits) {
  const auto either = [](std::string& all, const std::string& other) {
    all = record::pack(record::Unpacker(all).take<unsigned>() | record::Unpacker(other).take<unsigned>());
  };
  state_->vote = state_->begin(record::pack(bits), {either});
  state_->vote->poll();
}

unsigned World::count_votes() {
  Exchange vote = std::move(state_->vote.value());
  state_->vote.reset();
  return record::Unpacker(state_->finish(*this, vote)).take<unsigned>();
}

}  // namespace stallmap::world
