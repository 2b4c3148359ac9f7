#pragma once

#include "collectives/sweep/judge/evidence.hpp"
#include "collectives/sweep/request.hpp"
#include "collectives/sweep/rows.hpp"
#include "collectives/transport/log_tap.hpp"
#include "session/job.hpp"
#include "session/session.hpp"
#include "session/summary_output.hpp"

namespace stallmap::sweep {

/// The job of `collective`: times and checks one collective at each size, and prints the rows as they come.
class SweepJob final : public session::Job {
 public:
  /// `report` is for -J, on rank 0.
  SweepJob(session::Session& session, SweepRequest request, session::Destination report);

  void run() override;
  std::vector<record::Finding> dry_run() override;

 private:
  /// Each returns why the job cannot run, or nothing.
  std::string begin();
  std::string fit_into_memory();

  void connect();
  [[nodiscard]] std::vector<transport::Call> series();
  session::Result sweep(const std::vector<transport::Call>& series);
  void warm_up(transport::Call call);
  /// Whether there was time for all its sizes.
  bool run_cycle(transport::Call call, std::int64_t cycle);
  RateRow measure(const transport::Call& call, std::int64_t cycle, bool largest);
  /// A row for each seat.
  std::vector<CaseTimeRow> check(const transport::Call& call, const std::vector<transport::Layout>& layouts);
  void take_seats(const session::DeviceChoice& choice);
  void refuse_what_the_group_cannot_do() const;
  void store_transport();

  session::Session* session_;
  world::World* world_;
  SweepRequest request_;
  world::Placement placement_;
  std::vector<record::PortRow> ports_;  ///< those that this rank watches
  std::int64_t colour_ = 0;
  transport::Group group_;
  session::Destination report_;
  std::vector<transport::Seat> seats_;
  std::optional<transport::LogTap> tap_;

  std::unique_ptr<transport::Backend> backend_;
  std::optional<SweepLayout> layout_;  ///< on rank 0
  std::int64_t cases_ = 0;
  double planned_cases_ = NAN;
  std::size_t samples_kept_ = 0;
  std::int64_t wrong_ = 0;
};

}  // namespace stallmap::sweep
