#pragma once

#include <string>
#include <vector>

#include "options/command.hpp"
#include "options/settings.hpp"
#include "record/record.hpp"

namespace stallmap::workload {

/// A value for all ranks, and others for some: "2ms,80ms@3,9ms@8-15".
struct PerRank {
  struct Own {
    double value = 0;
    std::int64_t first = 0;
    std::int64_t last = 0;
  };

  double usual = 0;
  std::vector<Own> own{};

  [[nodiscard]] double of(std::int64_t rank) const;
  /// In the form that the options take.
  [[nodiscard]] std::string text(std::string (*format)(double)) const;
};

/// A PyTorch job's DataLoader and training loop. Times are seconds.
struct Loop {
  int workers = 0;
  bool persistent_workers = false;
  std::optional<std::int64_t> epoch_steps{};  ///< 0: no epoch ends. By default the data set decides
  double epoch_cpu = 0;
  double epoch_pause = 0;
  double handover = 0;
  bool runs_ahead = false;
  double cached_share = 0;
  PerRank sample_cpu{};
  PerRank sample_wait{};
  std::optional<double> cpu_pace{};  ///< of the CPU that those times are for
  double step_cpu = 0;
  PerRank host_time{};
  double unseen_time = 0;
  PerRank batch_work{1};
  double uneven_work = 0;
};

options::OptionGroup loop_options();

/// None without --workers. It is also put in `stored`.
std::optional<Loop> read_loop(const options::Settings& settings, record::Attributes& stored);

}  // namespace stallmap::workload
