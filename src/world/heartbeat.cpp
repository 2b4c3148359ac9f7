#include "world/heartbeat.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "record/packing.hpp"
#include "world/mpi_check.hpp"

namespace stallmap::world {
namespace {

constexpr base::Seconds kTurn = std::chrono::milliseconds(50);

}  // namespace

Heartbeat::Heartbeat(Messenger& messenger, int rank, int ranks, std::string token, bool one_node,
                     base::Seconds timeout)
    : messenger_(&messenger),
      rank_(rank),
      // Rank 0 gets at most 10,000 a second.
      interval_(std::max(0.5, ranks / 1e4)),
      socket_(std::move(token), listening_address(one_node)),
      timeout_(timeout) {}

void Heartbeat::start(Contact root) {
  thread_ = std::jthread([this, root = std::move(root)](const std::stop_token& stop) { serve(stop, root); });
}

bool Heartbeat::misses_a_rank() {
  const base::TimePoint now = base::now();
  if (now < next_look_) return false;
  next_look_ = now + kTurn;
  while (const auto message = messenger_->receive(tag::kSignOfLife)) {
    if (message->body == "?") messenger_->send(message->source, tag::kSignOfLife, "!");
    questions_[message->source].answered = true;
  }
  const base::Seconds timeout = timeout_;
  const std::lock_guard lock(mutex_);
  for (const auto& [rank, heard] : quiet_) {
    Question& question = questions_.try_emplace(rank, Question{{}, true}).first->second;
    if (!question.answered && now - question.asked > timeout / 2 && now - heard > timeout) return true;
    if (question.answered && now - question.asked > timeout / 4) {
      messenger_->send(rank, tag::kSignOfLife, "?");
      question = {now, false};
    }
  }
  return false;
}

void Heartbeat::serve(const std::stop_token& stop, Contact root) {
  const std::string beat = record::pack(rank_);
  std::unordered_map<int, base::TimePoint> heard;
  // A large job's ranks take turns, or rank 0's socket would overflow.
  base::TimePoint last_beat = base::now() - interval_ * (1 - rank_ % 1024 / 1024.0);
  base::TimePoint last_look;
  while (!stop.stop_requested()) {
    const std::optional<Datagram> datagram = socket_.receive(kTurn);
    const base::TimePoint now = base::now();
    const base::Seconds timeout = timeout_;
    if (datagram && datagram->body.size() == beat.size()) {
      heard[record::Unpacker(datagram->body).take<int>()] = now;
      if (rank_ == 0) socket_.send(datagram->from, beat);
      root.endpoints = {datagram->from};
    }
    if (rank_ != 0 && now - last_beat > std::min(interval_, timeout / 8)) {
      socket_.send(root, beat);
      last_beat = now;
    }
    if (now - last_look < 2 * kTurn) continue;
    // This rank was stopped itself, as by scontrol suspend.
    if (now - std::exchange(last_look, now) > timeout / 2) heard.clear();
    const std::lock_guard lock(mutex_);
    quiet_.clear();
    for (const auto& entry : heard) {
      if (now - entry.second > timeout / 2) quiet_.insert(entry);
    }
  }
}

}  // namespace stallmap::world
