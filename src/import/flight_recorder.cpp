#include "import/flight_recorder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "hang/dumps.hpp"
#include "hang/judge.hpp"
#include "import/rank_files.hpp"
#include "session/local_progress.hpp"

namespace stallmap::import {
namespace {

hang::Tree dump_in(const std::string& file) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(file, error);
  if (!error && size > hang::kMostDumpBytes)
    throw base::UsageError("it is over the limit of " + base::format_size(hang::kMostDumpBytes));
  const auto bytes = error ? std::nullopt : base::read_start(file, size);
  if (!bytes) throw base::UsageError("it cannot be opened as a file");
  return hang::parse_dump(*bytes);
}

/// Gives every rank of the job a row.
void add_silent_ranks(hang::Scene& scene, const options::Settings& settings, std::int64_t ranks) {
  for (const hang::MembersRow& group : scene.groups) {
    for (const int member : base::expand_ranks(group.ranks)) ranks = std::max<std::int64_t>(ranks, member + 1);
  }
  for (const hang::StillRow& row : scene.ranks) ranks = std::max(ranks, row.rank + 1);
  std::vector<hang::StillRow> all(static_cast<std::size_t>(ranks), {.state = hang::state::kSilent});
  for (const hang::StillRow& row : scene.ranks) all[static_cast<std::size_t>(row.rank)] = row;
  const std::vector<std::string> hosts = given_hosts(settings, ranks);
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    all[rank].rank = record::whole(rank);
    if (!hosts.empty()) all[rank].host = hosts[rank];
  }
  scene.ranks = std::move(all);
}

}  // namespace

record::RunRecord read_dumps(const std::string& path, const options::Settings& settings) {
  const std::int64_t ranks = settings.integer("ranks", 1, base::kMostRanks).value_or(0);
  hang::Dumps dumps;
  std::map<std::int64_t, std::filesystem::path> read;
  std::vector<FileProblemRow> problems;
  const std::vector<std::string> files = files_at(path);
  session::LocalProgress progress("reading " + base::counted(files.size(), "dump"));
  for (std::size_t at = 0; at < files.size(); ++at) {
    progress.advance(static_cast<double>(at) / static_cast<double>(files.size()));
    const std::filesystem::path file = files[at];
    const std::optional<std::int64_t> rank = rank_in_name(file);
    const auto before = read.find(rank.value_or(-1));
    // One dump in both forms.
    if (before != read.end() &&
        before->second.parent_path() / before->second.stem() == file.parent_path() / file.stem())
      continue;
    try {
      const hang::Tree dump = dump_in(file);
      hang::Dumps spare;
      (rank && before == read.end() ? dumps : spare).add(rank.value_or(0), dump.root());
      if (!rank) throw base::UsageError("its name has no rank, as PyTorch's nccl_trace_rank_3 has");
    } catch (const base::UsageError& error) {
      problems.push_back({.file = file, .problem = error.what()});
      continue;
    }
    if (before != read.end()) {
      throw base::UsageError(
          fmt::format("{} and {} are both of rank {}; give a folder with the dumps of one hang",
                      before->second.string(), file.string(), before->first));
    }
    read[*rank] = file;
  }
  if (read.empty()) refuse_all(path, "dump", problems);
  if (ranks > 0 && read.rbegin()->first >= ranks)
    throw base::UsageError(
        fmt::format("--ranks is {}, and there is a dump of rank {}", ranks, read.rbegin()->first));
  hang::Scene scene = dumps.scene(ranks);
  add_silent_ranks(scene, settings, ranks);
  record::RunRecord record;
  scene.store(record.probe(hang::kHangProbe));
  record.probes.push_back(
      {kImportedProbe, record::probe_status::kPassed, "", "", {}, {{"problems", record::to_table(problems)}}});
  return record;
}

record::Diagnosis diagnose_dumps(const record::RunRecord& record) {
  record::Diagnosis diagnosis;
  const std::string hang = hang::add_hang(record, diagnosis);
  std::vector<int> silent;
  const auto ranks = record::stored_rows<hang::StillRow>(record, hang::kHangProbe, "ranks");
  for (const hang::StillRow& row : ranks) {
    if (row.state == hang::state::kSilent) silent.push_back(static_cast<int>(row.rank));
  }
  const bool has_calls = !record::stored_rows<hang::OpenCallRow>(record, hang::kHangProbe, "calls").empty();
  diagnosis.headline = hang;
  if (hang.empty() && has_calls) {
    diagnosis.headline = fmt::format("The dumps of {} show no call that waits.",
                                     base::counted(ranks.size() - silent.size(), "rank"));
    diagnosis.next_step =
        "If the job hung, look outside its collectives, or for a send or recv over gloo, which is not "
        "recorded.";
  } else if (hang.empty()) {
    diagnosis.headline =
        "The dumps have no entries: either these ranks had no open call, or the recorder was off.";
    diagnosis.next_step =
        "Add the other ranks' dumps, or set TORCH_FR_BUFFER_SIZE=2000 for the job "
        "(TORCH_NCCL_TRACE_BUFFER_SIZE before PyTorch 2.8).";
  }
  if (!silent.empty()) {
    diagnosis.findings.push_back(
        {.kind = "missing_ranks",
         .severity = record::Severity::warn,
         .text = fmt::format("There is no dump of {}, so {} cannot be ruled out.", base::rank_list(silent),
                             silent.size() > 1 ? "they" : "it"),
         .figures = {{"ranks", static_cast<double>(silent.size())}}});
  }
  add_file_problems(record, diagnosis.findings);
  return diagnosis;
}

}  // namespace stallmap::import
