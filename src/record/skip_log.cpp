#include "record/skip_log.hpp"

namespace stallmap::record {

void SkipLog::add(std::string_view reason, std::string_view path) {
  constexpr std::size_t kMostPaths = 16384;
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[std::string(reason)];
  if (entry.paths.contains(path)) return;
  if (entry.paths.size() < kMostPaths) {
    entry.paths.emplace(path);
  } else {
    ++entry.unnamed;
  }
}

void SkipLog::merge(const std::vector<SkippedRow>& rows) {
  for (const SkippedRow& row : rows) {
    if (!row.example.empty()) {
      add(row.reason, row.example);
    } else {
      const std::lock_guard lock(mutex_);
      entries_[row.reason].unnamed += row.files;
    }
  }
}

std::vector<SkippedRow> SkipLog::itemised(std::size_t most) const {
  const std::lock_guard lock(mutex_);
  std::vector<SkippedRow> rows;
  for (const auto& [reason, entry] : entries_) {
    std::size_t named = 0;
    for (auto path = entry.paths.begin(); path != entry.paths.end() && named < most; ++path, ++named) {
      rows.push_back({.reason = reason, .files = 1, .example = *path});
    }
    const std::int64_t rest = entry.unnamed + static_cast<std::int64_t>(entry.paths.size() - named);
    if (rest > 0) rows.push_back({.reason = reason, .files = rest, .example = ""});
  }
  return rows;
}

std::vector<SkippedRow> SkipLog::totals() const {
  const std::lock_guard lock(mutex_);
  std::vector<SkippedRow> rows;
  rows.reserve(entries_.size());
  for (const auto& [reason, entry] : entries_) {
    rows.push_back({.reason = reason,
                    .files = entry.unnamed + std::ssize(entry.paths),
                    .example = entry.paths.empty() ? "" : *entry.paths.begin()});
  }
  return rows;
}

std::vector<Field<SkippedRow>> SkippedRow::fields() {
  return {
      {"reason", "", "Why they were not used", &SkippedRow::reason},
      {"files", "count", "Distinct entries, among those that the run came across", &SkippedRow::files},
      {"example", "", "One of them, relative to the data folder", &SkippedRow::example},
  };
}

}  // namespace stallmap::record
