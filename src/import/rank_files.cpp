#include "import/rank_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"

namespace stallmap::import {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostFiles = 200'000;

std::string problems_text(const std::vector<FileProblemRow>& problems) {
  constexpr std::size_t kShown = 4;
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < std::min(problems.size(), kShown); ++at)
    parts.push_back(fmt::format("{}: {}", problems[at].file, problems[at].problem));
  if (problems.size() > kShown) parts.push_back(fmt::format("and {} more", problems.size() - kShown));
  return base::join(parts, "; ");
}

}  // namespace

std::vector<std::string> files_at(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) throw base::UsageError(fmt::format("cannot read {}: {}", path, error.message()));
  if (!fs::is_directory(status)) return {path};
  std::vector<std::string> files;
  std::size_t seen = 0;
  for (fs::recursive_directory_iterator at(path, fs::directory_options::skip_permission_denied, error), end;
       !error && at != end; at.increment(error)) {
    if (++seen > kMostFiles) throw base::UsageError(fmt::format("{} has over {} files", path, kMostFiles));
    const bool hidden = at->path().filename().string().starts_with('.');
    if (hidden || at.depth() > 0) at.disable_recursion_pending();
    if (std::error_code ignored; !hidden && at->is_regular_file(ignored)) files.push_back(at->path());
  }
  if (error) throw base::UsageError(fmt::format("cannot read {}: {}", path, error.message()));
  std::ranges::sort(files);
  return files;
}

std::optional<std::int64_t> rank_in_name(const std::string& path) {
  constexpr const char* kDigits = "0123456789";
  const std::string name = base::lower_case(fs::path(path).filename().string());
  const std::size_t word = name.rfind("rank");
  const std::size_t after = word == std::string::npos ? word : name.find_first_not_of("-_ .=", word + 4);
  const bool labelled = after != std::string::npos && name.find_first_of(kDigits, after) == after;
  const std::size_t last = name.find_last_of(kDigits);
  if (last == std::string::npos) return std::nullopt;
  const std::size_t first = labelled ? after : name.find_last_not_of(kDigits, last) + 1;
  const std::int64_t rank = std::strtoll(name.substr(first).c_str(), nullptr, 10);
  return rank < base::kMostRanks ? std::optional(rank) : std::nullopt;
}

std::vector<std::string> given_hosts(const options::Settings& settings, std::int64_t ranks) {
  const auto hosts = settings.parsed("hosts", base::expand_hosts);
  if (!hosts) return {};
  if (hosts->empty() || ranks % std::ssize(*hosts) != 0) {
    throw base::UsageError(fmt::format("--hosts has {}, which cannot share {} evenly",
                                       base::counted(hosts->size(), "host"),
                                       base::counted(static_cast<std::size_t>(ranks), "rank")));
  }
  std::vector<std::string> by_rank;
  for (const std::string& host : *hosts)
    by_rank.insert(by_rank.end(), static_cast<std::size_t>(ranks) / hosts->size(), host);
  return by_rank;
}

void refuse_all(const std::string& path, const char* kind, const std::vector<FileProblemRow>& problems) {
  if (problems.empty()) throw base::UsageError(fmt::format("{} has no files", path));
  if (problems.front().file == path)
    throw base::UsageError(fmt::format("cannot import {}: {}", path, problems.front().problem));
  throw base::UsageError(fmt::format("{} has no {} that can be read. {}", path, kind, problems_text(problems)));
}

void add_file_problems(const record::RunRecord& record, std::vector<record::Finding>& findings) {
  const auto problems = record::stored_rows<FileProblemRow>(record, kImportedProbe, "problems");
  if (problems.empty()) return;
  findings.push_back({.kind = "unread_files",
                      .severity = record::Severity::warn,
                      .text = fmt::format("Not read, or only in part: {}.", problems_text(problems)),
                      .part = record::Part::data,
                      .figures = {{"files", static_cast<double>(problems.size())}}});
}

}  // namespace stallmap::import
