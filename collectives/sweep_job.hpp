#pragma once

#include "collectives/log_tap.hpp"
#include "collectives/sweep_request.hpp"
#include "core/collective_results.hpp"
#include "diagnose/collective_evidence.hpp"
#include "probe/job.hpp"
#include "probe/session.hpp"

namespace stallmap::collectives {

/// The job of `collective`: times and checks one collective at each size, and prints the rows as they come.
class SweepJob final : public probe::Job {
 public:
  SweepJob(probe::Session& session, SweepRequest request);

  void run() override;
  std::vector<core::Finding> rehearse() override;

 private:
  /// Each returns why the job cannot run, or nothing.
  std::string begin();
  std::string fit_into_memory();

  void connect();
  [[nodiscard]] std::vector<Call> series();
  probe::Result sweep(const std::vector<Call>& series);
  void warm_up(Call call);
  /// Whether there was time for all its sizes.
  bool run_cycle(Call call, std::int64_t cycle);
  core::RateRow measure(const Call& call, std::int64_t cycle, bool largest);
  core::CaseTimeRow check(const Call& call, const Layout& layout);
  void store_transport();

  probe::Session* session_;
  world::World* world_;
  SweepRequest request_;
  world::Placement placement_;
  std::vector<core::PortRow> ports_;  ///< those that this rank watches
  std::int64_t colour_ = 0;
  Group group_;
  std::unique_ptr<device::Device> device_;
  std::optional<LogTap> tap_;
  Buffers buffers_;
  std::unique_ptr<Backend> backend_;
  std::optional<diagnose::SweepLayout> layout_;  ///< on rank 0
  std::int64_t cases_ = 0;
  std::size_t samples_kept_ = 0;
  std::int64_t wrong_ = 0;
};

}  // namespace stallmap::collectives
