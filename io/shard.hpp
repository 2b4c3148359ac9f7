#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/run_rows.hpp"
#include "core/skip_log.hpp"
#include "io/cache_proof.hpp"
#include "io/cold_reader.hpp"
#include "io/file_list.hpp"
#include "io/shuffle.hpp"

namespace stallmap::io {

/// A rank's view of the data set. Reading threads share it.
struct Shard {
  std::string folder;
  FileList files;
  ShardOrder order;
  ColdReader reader;
  std::shared_ptr<core::SkipLog> skipped;
  std::atomic<std::size_t> unusable_in_a_row = 0;

  [[nodiscard]] std::string path(std::size_t file) const { return folder + "/" + std::string(files[file]); }
  /// Nothing, with a note in `skipped`, for a file that is empty or too large. Throws a MeasurementError once
  /// it meets nothing else, so that no caller loops for ever.
  std::optional<FileData> read(std::size_t file, const core::Workers::StopFlag& stop);
};

/// What the reading threads of one probe did.
class ReadLedger {
 public:
  /// One thread's part. Make it, use it and destroy it on that thread.
  class Entry : core::Immovable {
   public:
    explicit Entry(ReadLedger& ledger) : ledger_(&ledger) {}
    ~Entry();
    void add(const FileData& data);
    void add_pause(core::Seconds time) { own_.paced_seconds += time.count(); }

   private:
    ReadLedger* ledger_;
    core::Stopwatch watch_;
    core::Seconds cpu_wait_start_ = core::thread_cpu_wait();
    std::optional<core::Bytes> kernel_start_ = kernel_read_bytes();
    core::FetchRow own_;
    core::Bytes stored_bytes_ = 0;
    std::int64_t direct_files_ = 0;
  };

  /// Once the threads have returned.
  [[nodiscard]] core::FetchRow row(int rank, const FileSystem& file_system) const;

 private:
  mutable std::mutex mutex_;
  core::FetchRow total_;
  core::Bytes stored_bytes_ = 0;
  std::int64_t direct_files_ = 0;
  std::optional<core::Bytes> kernel_bytes_ = 0;
};

}  // namespace stallmap::io
