#include "world/lifeline.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <cstdio>

#include "base/host_list.hpp"
#include "record/packing.hpp"
#include "world/job_step.hpp"
#include "world/roll_call.hpp"
#include "world/signals.hpp"

namespace stallmap::world {
namespace {

using namespace std::chrono_literals;

constexpr char kQuestion = '?';
constexpr char kAnswer = '=';
constexpr char kAlarm = '!';
constexpr char kDismissal = '.';
constexpr std::size_t kLongestText = 1000;
/// For a blocking call that is merely under way to end, so that the job can stop in good order.
constexpr base::Seconds kGrace = 1500ms;

}  // namespace

Lifeline::Lifeline(Watchdog& watchdog, int rank, int backup_root, std::string token, bool one_node,
                   LastResort last_resort)
    : watchdog_(&watchdog),
      rank_(rank),
      backup_root_(rank == backup_root),
      token_(std::move(token)),
      last_resort_(std::move(last_resort)),
      socket_(token_, listening_address(one_node)) {}

std::string Lifeline::packed_contact(const std::string& host) const {
  return Contact::pack(host, socket_.endpoint());
}

void Lifeline::start(const std::vector<std::string>& packed_contacts, const std::string& host) {
  for (const std::string& packed : packed_contacts) contacts_.push_back(Contact::unpack(packed, host));
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

void Lifeline::set_unheard(std::set<int> ranks) {
  const std::lock_guard lock(mutex_);
  unheard_ = std::move(ranks);
}

Pulse& Lifeline::enter(const std::string& step, std::string_view what, base::Seconds timeout, bool local) {
  const std::lock_guard lock(mutex_);
  blocked_ = true;
  local_ = local;
  step_ = step;
  what_ = what;
  timeout_ = timeout;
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
    std::optional<Datagram> datagram = socket_.receive(100ms);
    const std::lock_guard lock(mutex_);
    // A rank that wakes from a freeze must see its dismissal before it goes looking for the others.
    for (; datagram; datagram = socket_.receive({})) {
      if (!datagram->body.empty()) handle(*datagram);
    }
    look_at_main_thread();
  }
}

void Lifeline::handle(const Datagram& datagram) {
  const char kind = datagram.body.front();
  if (kind == kAlarm) alarmed_ = true;
  if (kind == kDismissal && datagram.body.size() == 2) ::_exit(datagram.body.back());
  if (const std::optional<Report> report = kind == kQuestion ? own_report() : std::nullopt) {
    socket_.send(datagram.from, kAnswer + record::pack(rank_) + record::pack(report->kind) +
                                    record::pack(report->status) + report->text.substr(0, kLongestText));
  }
}

std::optional<Report> Lifeline::own_report() const {
  if (raised_) return raised_;
  if (const auto signal = pending_stop_signal())
    return Report{Report::Kind::signal, base::ExitStatus::interrupted, *signal};
  if (blocked_ && pulse_.waiting()) return Report{Report::Kind::finished_call, base::ExitStatus::failed, ""};
  const bool own_fault = local_ && base::now() - last_change_ > timeout_ / 2;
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
  const bool overdue = blocked_ && now - last_change_ > timeout_;
  if (!overdue && !raised_ && !alarmed_ && !(blocked_ && pending_stop_signal())) {
    trouble_since_.reset();
    return;
  }
  if (!trouble_since_) trouble_since_ = now;
  const base::Seconds waited = now - *trouble_since_;
  if (rank_ != 0 && (overdue || waited > kGrace / 2)) socket_.send(contacts_.front(), std::string(1, kAlarm));
  if (!blocked_) return;
  if (rank_ == 0 && (overdue || waited > kGrace)) take_over(timeout_);
  if (backup_root_ && overdue && waited > kAnswerTime && !unheard_.contains(0) && !call_roll().contains(0))
    take_over(timeout_);
}

void Lifeline::take_over(base::Seconds timeout) {
  watchdog_->set_step("stopping");
  std::map<int, Report> reports = call_roll();
  reports[rank_] = own_report().value_or(Report{});
  for (const int rank : unheard_) reports.try_emplace(rank);
  std::vector<std::string> hosts;
  hosts.reserve(contacts_.size());
  for (const Contact& contact : contacts_) hosts.push_back(contact.host);
  const JobError verdict = explain_failure(reports, hosts, step_, timeout);
  const std::string caveat = unheard_.empty()
                                 ? ""
                                 : fmt::format("; {} could not be asked, since UDP does not get through",
                                               base::rank_list({unheard_.begin(), unheard_.end()}));
  const base::ExitStatus status = last_resort_({verdict.status(), verdict.what() + caveat});
  abandon_step(status, [&] { dismiss(status); });
}

std::map<int, Report> Lifeline::call_roll() const {
  const DatagramSocket asker(token_, socket_.endpoint().address);
  std::map<int, Report> reports;
  const auto collect = [&](base::Seconds patience) {
    for (std::optional<Datagram> answer;
         reports.size() + (rank_ == 0 || backup_root_ ? 1 : 0) < contacts_.size() &&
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
