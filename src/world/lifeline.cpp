#include "world/lifeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/host_list.hpp"
#include "record/packing.hpp"
#include "world/job_step.hpp"
#include "world/roll_call.hpp"
#include "world/signals.hpp"
#include "world/tags.hpp"

namespace stallmap::world {
namespace {

using namespace std::chrono_literals;

constexpr char kBeat = '~';
constexpr char kQuestion = '?';
constexpr char kAnswer = '=';
constexpr char kAlarm = '!';
constexpr char kDismissal = '.';
constexpr std::size_t kLongestText = 1000;
constexpr base::Seconds kTurn = 100ms;
/// For a blocking call that is merely under way to end, so that the job can stop in good order.
constexpr base::Seconds kGrace = 1500ms;

}  // namespace

Lifeline::Lifeline(Messenger& messenger, Watchdog& watchdog, Setup setup)
    : messenger_(&messenger),
      watchdog_(&watchdog),
      rank_(setup.place.rank),
      is_backup_root_(rank_ == setup.backup_root),
      token_(std::move(setup.token)),
      last_resort_(std::move(setup.last_resort)),
      socket_(token_, {listening_address(setup.one_node)}),
      // Rank 0 gets at most 10,000 a second.
      beat_interval_(std::max(0.5, setup.place.size / 1e4)),
      timeout_(setup.timeout) {}

void Lifeline::start(Contact root) {
  contacts_ = {root};
  root_ = std::move(root);
  // A large job's ranks take turns, or rank 0's socket would overflow.
  last_beat_ = base::now() - beat_interval_ * (1 - rank_ % 1024 / 1024.0);
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

bool Lifeline::misses_a_rank() {
  const base::TimePoint now = base::now();
  if (now < next_questions_) return false;
  next_questions_ = now + kTurn / 2;
  while (const auto message = messenger_->receive(tag::kSignOfLife)) {
    if (message->body.front() == kQuestion) messenger_->send(message->source, tag::kSignOfLife, {kAnswer});
    questions_[message->source].answered = true;
  }
  const base::Seconds timeout = timeout_;
  const std::lock_guard lock(mutex_);
  for (const auto& [rank, heard] : quiet_) {
    Question& question = questions_[rank];
    if (!question.answered && now - question.asked > timeout / 2 && now - heard > timeout) return true;
    if (question.answered && now - question.asked > timeout / 4) {
      messenger_->send(rank, tag::kSignOfLife, {kQuestion});
      question = {.asked = now, .answered = false};
    }
  }
  return false;
}

void Lifeline::set_contacts(std::vector<Contact> contacts) {
  const std::lock_guard lock(mutex_);
  contacts_ = std::move(contacts);
}

void Lifeline::set_unheard(std::set<int> ranks) {
  const std::lock_guard lock(mutex_);
  unheard_ = std::move(ranks);
}

Pulse& Lifeline::enter(const std::string& step, std::string_view what, bool local) {
  const std::lock_guard lock(mutex_);
  blocked_ = true;
  local_ = local;
  step_ = step;
  what_ = what;
  pulse_.set_waiting(false);
  pulse_.beat();
  return pulse_;
}

void Lifeline::leave() {
  const std::lock_guard lock(mutex_);
  blocked_ = false;
  watchdog_->beat();
}

void Lifeline::raise(const Report& report) {
  const std::lock_guard lock(mutex_);
  raised_ = report;
}

void Lifeline::serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::optional<Datagram> datagram = socket_.receive(kTurn);
    const std::lock_guard lock(mutex_);
    // A rank that wakes from a freeze must see its dismissal before it goes looking for the others.
    for (; datagram; datagram = socket_.receive({})) {
      if (!datagram->body.empty()) handle(*datagram);
    }
    beat();
    look_at_main_thread();
  }
}

void Lifeline::handle(const Datagram& datagram) {
  const char kind = datagram.body.front();
  if (kind == kBeat && datagram.body.size() == 1 + sizeof(int)) {
    heard_[record::Unpacker(std::string_view(datagram.body).substr(1)).take<int>()] = base::now();
    if (rank_ == 0) socket_.send(datagram.from, kBeat + record::pack(rank_));
    root_.endpoints = {datagram.from};
  }
  if (kind == kAlarm) alarmed_ = true;
  if (kind == kDismissal && datagram.body.size() == 2) ::_exit(datagram.body.back());
  if (const std::optional<Report> report = kind == kQuestion ? own_report() : std::nullopt) {
    socket_.send(datagram.from, kAnswer + record::pack(rank_) + record::pack(report->kind) +
                                    record::pack(report->status) + report->text.substr(0, kLongestText));
  }
}

void Lifeline::beat() {
  const base::TimePoint now = base::now();
  const base::Seconds timeout = timeout_;
  if (rank_ != 0 && now - last_beat_ > std::min(beat_interval_, timeout / 8)) {
    socket_.send(root_, kBeat + record::pack(rank_));
    last_beat_ = now;
  }
  if (now - last_review_ < kTurn) return;
  // This rank was stopped itself, as by scontrol suspend.
  if (now - std::exchange(last_review_, now) > timeout / 2) heard_.clear();
  quiet_.clear();
  for (const auto& entry : heard_) {
    if (now - entry.second > timeout / 2) quiet_.insert(entry);
  }
}

std::optional<Report> Lifeline::own_report() const {
  if (raised_) return raised_;
  if (const auto signal = pending_stop_signal())
    return Report{Report::Kind::signal, base::ExitStatus::interrupted, *signal};
  if (blocked_ && pulse_.waiting()) return Report{Report::Kind::finished_call, base::ExitStatus::failed, ""};
  const bool own_fault = local_ && base::now() - last_change_ > timeout_.load() / 2;
  if (blocked_)
    return Report{own_fault ? Report::Kind::stuck_locally : Report::Kind::stuck_on_peers,
                  base::ExitStatus::failed, what_};
  // A main thread that is stuck anywhere else is the one that the others wait for.
  return watchdog_->silence() < kAnswerTime ? std::optional(Report{}) : std::nullopt;
}

void Lifeline::look_at_main_thread() {
  const base::TimePoint now = base::now();
  const std::uint64_t count = pulse_.count();
  if (std::exchange(last_count_, count) != count) {
    last_change_ = now;
    if (blocked_) watchdog_->beat();
  }
  const bool overdue = blocked_ && now - last_change_ > timeout_.load();
  if (!overdue && !raised_ && !alarmed_ && !(blocked_ && pending_stop_signal())) {
    trouble_since_.reset();
    return;
  }
  if (!trouble_since_) trouble_since_ = now;
  const base::Seconds waited = now - *trouble_since_;
  if (rank_ != 0 && (overdue || waited > kGrace / 2)) socket_.send(contacts_.front(), std::string(1, kAlarm));
  if (!blocked_) return;
  if (rank_ == 0 && (overdue || waited > kGrace)) take_over();
  if (is_backup_root_ && overdue && waited > kAnswerTime && !unheard_.contains(0) && !call_roll().contains(0))
    take_over();
}

void Lifeline::take_over() {
  watchdog_->set_step("stopping");
  std::map<int, Report> reports = call_roll();
  reports[rank_] = own_report().value_or(Report{});
  for (const int rank : unheard_) reports.try_emplace(rank);
  std::vector<std::string> hosts;
  hosts.reserve(contacts_.size());
  for (const Contact& contact : contacts_) hosts.push_back(contact.host);
  const JobError verdict = explain_failure(reports, hosts, step_, timeout_);
  const std::string caveat = unheard_.empty()
                                 ? ""
                                 : fmt::format("; {} could not be asked, since UDP does not get through",
                                               base::rank_list({unheard_.begin(), unheard_.end()}));
  const base::ExitStatus status = last_resort_({verdict.status(), verdict.what() + caveat});
  abandon_step(status, [&] { dismiss(status); });
}

std::map<int, Report> Lifeline::call_roll() const {
  const DatagramSocket asker(token_, socket_.endpoint());
  std::map<int, Report> reports;
  const auto collect = [&](base::Seconds patience) {
    for (std::optional<Datagram> answer;
         reports.size() + (rank_ == 0 || is_backup_root_ ? 1 : 0) < contacts_.size() &&
         (answer = asker.receive(patience));) {
      constexpr std::size_t kText = 1 + sizeof(int) + sizeof(Report::Kind) + sizeof(base::ExitStatus);
      if (answer->body.size() < kText) continue;
      record::Unpacker fields(std::string_view(answer->body).substr(1));
      const int rank = fields.take<int>();
      if (rank != rank_)
        reports[rank] = {fields.take<Report::Kind>(), fields.take<base::ExitStatus>(),
                         answer->body.substr(kText)};
    }
  };
  for (int attempt = 0; attempt < 5; ++attempt) {
    for (int rank = 0; rank < std::ssize(contacts_); ++rank) {
      if (rank == rank_ || reports.contains(rank)) continue;
      asker.send(contacts_[static_cast<std::size_t>(rank)], std::string(1, kQuestion));
      collect({});  // or the answers of a large job would overflow the socket
    }
    collect(200ms);
  }
  return reports;
}

bool Lifeline::job_is_alive() {
  const std::map<int, Report> heard = call_roll();
  const std::lock_guard lock(mutex_);
  for (int rank = 0; rank < std::ssize(contacts_); ++rank) {
    if (rank != rank_ && !heard.contains(rank) && !unheard_.contains(rank)) return false;
  }
  return true;
}

void Lifeline::dismiss(base::ExitStatus status) const {
  for (int repeat = 0; repeat < 2; ++repeat) {
    for (std::size_t rank = 0; rank < contacts_.size(); ++rank) {
      if (std::cmp_not_equal(rank, rank_))
        socket_.send(contacts_[rank], std::string{kDismissal, static_cast<char>(status)});
    }
  }
}

}  // namespace stallmap::world
