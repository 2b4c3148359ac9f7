#pragma once

#include "io/bench/bench.hpp"
#include "io/meta/tree.hpp"
#include "session/job.hpp"
#include "session/session.hpp"

namespace stallmap::meta {

/// The job of `meta`: mdtest's phases, on mdtest's tree.
class MetaJob final : public session::Job {
 public:
  MetaJob(session::Session& session, MetaRequest request);
  /// Removes what a job that failed had made and was to remove, so far as a few seconds allow.
  ~MetaJob() override;

  void run() override;
  std::vector<record::Finding> dry_run() override;

 private:
  /// Does one item, and throws if that fails.
  using Step = std::function<void(std::uint64_t)>;

  void begin();
  void repeat();
  void claim_top(const MetaTree& tree);
  void run_items(const MetaTree& tree, bool is_file);
  /// Collective. Returns how many steps were made. One with no name is not stored.
  std::uint64_t phase(const std::string& operation, std::uint64_t count, const Step& step,
                      std::optional<base::Seconds> stonewall = std::nullopt);

  session::Session* session_;
  world::World* world_;
  MetaRequest request_;
  int iteration_ = 0;
  std::uint64_t stored_items_ = UINT64_MAX;  ///< by the stonewall status file
  bool made_folder_ = false;
  std::shared_ptr<std::optional<bench::WorkNote>> note_;  ///< on rank 0, while its tree is in use
  bool unfinished_ = false;                               ///< this run's tree is there
};

}  // namespace stallmap::meta
