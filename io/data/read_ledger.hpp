#pragma once

#include <mutex>
#include <optional>

#include "io/data/rows.hpp"
#include "io/data/sample_stream.hpp"

namespace stallmap::data {

/// What the reading threads of one probe did.
class ReadLedger {
 public:
  /// One thread's reads. Make it, use it and destroy it on that thread.
  class Reader : base::Immovable {
   public:
    Reader(ReadLedger& ledger, std::shared_ptr<RankFiles> files)
        : ledger_(&ledger),
          at_random_(files->arrangement.format->order == Format::Order::random),
          stream_(std::move(files)) {}
    ~Reader();
    /// As SampleStream::next().
    std::optional<Sample> next(const base::Workers::StopFlag& stop);
    void add_pause(base::Seconds time) { own_.paced_seconds += time.count(); }

   private:
    ReadLedger* ledger_;
    bool at_random_;
    std::pair<base::Seconds, base::Bytes> first_{};
    SampleStream stream_;
    base::Stopwatch watch_;
    base::Seconds cpu_wait_start_ = base::thread_cpu_wait();
    FetchRow own_;
    double samples_ = 0;
  };

  /// Once the threads have returned.
  [[nodiscard]] FetchRow row(int rank, const RankFiles& files) const;

 private:
  mutable std::mutex mutex_;
  FetchRow total_;
  ReadCost cost_;
  std::optional<base::Bytes> delivered_ = 0;
};

}  // namespace stallmap::data
