#include "import/traces/traces.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "import/rank_files.hpp"
#include "import/traces/rank_trace.hpp"
#include "session/local_progress.hpp"

namespace stallmap::import {
namespace {

constexpr unsigned kMostReaders = 4;

struct TraceFile {
  std::string path;
  std::optional<RankTrace> trace{};
  std::string problem{};
};

/// zlib passes a file that is not gzipped through. `bytes_read` rises by what is taken from the file.
TraceEvents events_in(const std::string& path, std::atomic<std::int64_t>& bytes_read) {
  const std::unique_ptr<gzFile_s, decltype(&::gzclose)> file(::gzopen(path.c_str(), "rbe"), ::gzclose);
  if (!file) throw base::UsageError(base::errno_text(errno));
  ::gzbuffer(file.get(), 64 * base::kKiB);
  std::int64_t counted = 0;
  return parse_trace([&](std::span<char> buffer) {
    const int count = ::gzread(file.get(), buffer.data(), static_cast<unsigned>(buffer.size()));
    if (int error = 0; count < 0) {
      ::gzerror(file.get(), &error);
      throw base::UsageError(error == Z_ERRNO ? base::errno_text(errno) : "its gzip is damaged");
    }
    const std::int64_t offset = std::max<std::int64_t>(::gzoffset(file.get()), counted);
    bytes_read += offset - std::exchange(counted, offset);
    return static_cast<std::size_t>(count);
  });
}

/// TensorBoard's handler names a file HOST_PID.TIME.pt.trace.json.
std::string host_in_name(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  const std::size_t end = name.rfind('_');
  const bool fits = end != std::string::npos && name.find(".pt.trace.json") != std::string::npos &&
                    !name.starts_with("rank") &&
                    name.find_first_not_of("0123456789.", end + 1) == name.find("pt.trace.json") &&
                    name.find('.', end) > end + 3;
  return fits ? name.substr(0, end) : "";
}

/// `most_exchanges` keeps a large job's memory bounded: beyond it, a rank's earlier steps lose their calls.
void read_file(TraceFile& file, std::size_t most_exchanges, std::atomic<std::int64_t>& bytes_read) {
  try {
    RankTrace& trace = file.trace.emplace(steps_of(events_in(file.path, bytes_read)));
    trace.row.file = file.path;
    if (trace.trainer.host.empty()) trace.trainer.host = host_in_name(file.path);
    std::size_t kept = 0;
    for (auto step = trace.steps.rbegin(); step != trace.steps.rend(); ++step) {
      if ((kept += step->second.exchanges.size()) > most_exchanges) step->second.exchanges = {};
      if (step != trace.steps.rbegin() || step->second.calls.size() > most_exchanges) step->second.calls = {};
    }
  } catch (const base::UsageError& error) {
    file.problem = error.what();
  }
}

std::vector<TraceFile> read_files(const std::string& path) {
  std::vector<TraceFile> files;
  for (std::string& name : files_at(path)) files.push_back({std::move(name)});
  double bytes = 0;
  for (const TraceFile& file : files) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(file.path, error);
    bytes += error ? 0 : static_cast<double>(size);
  }
  std::atomic<std::int64_t> bytes_read = 0;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t at = 0; (at = next++) < files.size();)
      read_file(files[at], attribution::kMostExchanges / files.size(), bytes_read);
  };
  std::vector<std::future<void>> readers;
  while (readers.size() < std::clamp(std::thread::hardware_concurrency(), 1U, kMostReaders))
    readers.push_back(std::async(std::launch::async, work));
  session::LocalProgress progress("reading " + base::counted(files.size(), "trace"));
  for (std::future<void>& reader : readers) {
    while (reader.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
      progress.advance(static_cast<double>(bytes_read) / bytes);
    reader.get();
  }
  return files;
}

/// Where a rank has a file for each of the profiler's cycles, the latest counts.
std::map<std::int64_t, RankTrace> by_rank(std::vector<TraceFile> files, std::vector<FileProblemRow>& problems) {
  std::map<std::int64_t, RankTrace> ranks;
  for (TraceFile& file : files) {
    if (!file.trace) {
      problems.push_back({.file = file.path, .problem = file.problem});
      continue;
    }
    RankTrace& own = *file.trace;
    for (const std::string& problem : own.problems) problems.push_back({.file = file.path, .problem = problem});
    own.trainer.rank = std::clamp<std::int64_t>(own.trainer.rank, 0, base::kMostRanks - 1);
    const auto before = ranks.find(own.trainer.rank);
    const RankTrace& other = before != ranks.end() ? before->second
                             : ranks.empty()       ? own
                                                   : ranks.begin()->second;
    const bool is_later = own.steps.begin()->first > other.steps.rbegin()->first;
    const bool overlaps = !is_later && own.steps.rbegin()->first >= other.steps.begin()->first;
    if (own.trainer.world_size != other.trainer.world_size || own.trainer.device != other.trainer.device ||
        (before != ranks.end() && overlaps)) {
      throw base::UsageError(
          fmt::format("{} and {} are not of one job, or are both of one rank; import each by itself",
                      other.row.file, file.path));
    }
    if (before != ranks.end())
      problems.push_back(
          {.file = is_later ? other.row.file : file.path, .problem = "another has later steps of that rank"});
    if (before == ranks.end() || is_later) ranks[own.trainer.rank] = std::move(own);
  }
  return ranks;
}

std::vector<std::int64_t> common_steps(const std::map<std::int64_t, RankTrace>& ranks) {
  std::vector<std::int64_t> numbers;
  for (const auto& entry : ranks.begin()->second.steps) numbers.push_back(entry.first);
  for (const auto& [rank, own] : ranks) {
    std::erase_if(numbers, [&steps = own.steps](std::int64_t number) { return !steps.contains(number); });
    if (numbers.empty()) {
      throw base::UsageError(fmt::format(
          "{} has none of the steps that the ranks before it share, such as {}; trace the same steps on all",
          own.row.file, ranks.begin()->second.row.file));
    }
  }
  return numbers;
}

}  // namespace

record::RunRecord read_traces(const std::string& path, const options::Settings& settings) {
  const auto given_batch = settings.integer("batch-size", 1, 1'000'000'000);
  std::vector<FileProblemRow> problems;
  std::map<std::int64_t, RankTrace> ranks = by_rank(read_files(path), problems);
  if (ranks.empty()) refuse_all(path, "trace", problems);
  const std::vector<std::int64_t> numbers = common_steps(ranks);
  const std::int64_t size = std::max(ranks.begin()->second.trainer.world_size, ranks.rbegin()->first + 1);
  const std::vector<std::string> hosts = given_hosts(settings, size);
  const bool hosts_known =
      std::ranges::none_of(ranks, [](const auto& entry) { return entry.second.trainer.host.empty(); });
  const double first_batch = ranks.begin()->second.first_batch;

  watch::SampledJob job{.ranks = size, .gpu_name = ranks.begin()->second.gpu_name};
  std::vector<TraceRow> rows;
  for (auto& [rank, own] : ranks) {
    own.trainer.world_size = size;
    own.trainer.host = !hosts.empty() ? hosts[static_cast<std::size_t>(rank)]
                       : hosts_known  ? own.trainer.host
                                      : "";
    job.trainers.push_back(own.trainer);
    std::ranges::move(own.groups, std::back_inserter(job.groups));
    own.row.rank = rank;
    own.row.first_step = numbers.front();
    own.row.last_step = numbers.back();
    rows.push_back(own.row);
    std::int64_t number = watch::kWarmUpSteps;
    for (const std::int64_t traced : numbers) {
      RankTrace::Step& step = own.steps.at(traced);
      step.costs.samples = given_batch       ? static_cast<double>(*given_batch)
                           : first_batch > 0 ? first_batch * std::max(step.costs.batches, 1.0)
                                             : 1;
      job.steps.push_back({step.costs, rank, number});
      const auto keep = [&, at = rank](auto& from, auto& to) {
        for (auto& row : from) {
          row.rank = at;
          row.step = number;
          to.push_back(std::move(row));
        }
      };
      keep(step.exchanges, job.exchanges);
      keep(step.calls, job.calls);
      ++number;
    }
    own = {};
  }
  record::RunRecord record = watch::record_of(std::move(job));
  record.settings["batch_size_from"] = given_batch ? "option" : first_batch > 0 ? "shapes" : "none";
  record.probes.push_back({kImportedProbe,
                           record::probe_status::kPassed,
                           "",
                           "",
                           {},
                           {{"traces", record::to_table(rows)}, {"problems", record::to_table(problems)}}});
  return record;
}

}  // namespace stallmap::import
