#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "attribution/schedule/exchanges.hpp"
#include "collectives/transport/rows.hpp"
#include "record/inventory_rows.hpp"
#include "watch/channel.hpp"
#include "watch/step_log.hpp"

namespace stallmap::watch {

/// One training process, as the sampler reads it.
class Trainer {
 public:
  /// Throws if its facts cannot be read.
  explicit Trainer(const std::string& path);
  ~Trainer();
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  /// Once, before it is read.
  void place(std::int64_t rank, std::int64_t ranks_in_job);
  /// Returns how many steps were new.
  std::int64_t read_steps();
  void read_facts();
  /// What is new in NCCL's log.
  void read_nccl_log();

  [[nodiscard]] bool lives() const { return channel_.owner() != 0; }
  [[nodiscard]] const StepLog& log() const { return log_.value(); }
  [[nodiscard]] std::vector<CallRow> latest_calls(std::size_t most) const;

  /// Those of the latest whole steps.
  [[nodiscard]] std::vector<attribution::ExchangeRow> latest_exchanges() const;

  TrainerRow row;
  record::RankRow binding;
  std::vector<int> cpus;
  std::vector<GroupRow> groups;
  std::string meeting_place;
  std::optional<transport::TransportRow> transport;

 private:
  void read_exchanges();

  std::string path_;
  Channel channel_;
  std::optional<StepLog> log_;
  std::vector<double Costs::*> columns_;  ///< null for one that is not known
  std::vector<std::string> call_groups_;
  std::vector<std::string> call_operations_;
  std::array<double, Channel::kKindsOfLook> looks_{};
  std::optional<Channel> exchange_channel_;
  std::int64_t exchanges_read_ = 0;
  std::int64_t most_exchanges_ = 0;
  std::deque<std::vector<attribution::ExchangeRow>> exchanges_;  ///< by step
  std::string nccl_log_;
  std::string nccl_mark_;
  std::size_t nccl_log_read_ = 0;
};

}  // namespace stallmap::watch
