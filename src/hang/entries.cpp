#include "hang/entries.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace stallmap::hang {
namespace {

/// A GPU's queue holds the kernels of a few micro-batches, and so far fewer messages than this.
constexpr std::size_t kMostOpenMessages = 64;

Progress own_progress(const Tree::Value& entry) {
  if (entry["retired"].number(0) != 0 || entry["only_counted"].number(0) != 0 ||
      entry["state"].text() == "completed")
    return Progress::ended;
  return entry["state"].text() == "started" ? Progress::started : Progress::queued;
}

bool is_p2p(const Tree::Value& entry) {
  const std::string& name = entry["profiling_name"].text();
  return name.find(":send") != std::string::npos || name.find(":recv") != std::string::npos;
}

/// Where no entry closes a batch, or the dump has left those out, its messages stay open for ever.
void doubt_endless_messages(const Tree::Value& entries, const std::vector<std::size_t>& places,
                            std::vector<Progress>& progress) {
  std::vector<std::size_t> open;
  for (const std::size_t at : places) {
    if (progress[at] == Progress::queued && is_p2p(entries.item(at))) open.push_back(at);
  }
  if (open.size() <= kMostOpenMessages) return;
  for (const std::size_t at : open) progress[at] = Progress::ended;
  progress[open.back()] = Progress::unknown;
}

}  // namespace

std::string group_name_in(const Tree::Value& entry) {
  constexpr std::size_t kLongest = 256;
  const Tree::Value named = entry["process_group"];
  return named.size() > 0 ? base::printable(std::string_view(named.item(0).text()).substr(0, kLongest))
                          : std::to_string(entry["pg_id"].number(named.number(0)));
}

std::vector<Progress> progress_of(const Tree::Value& entries) {
  std::vector<Progress> progress;
  std::map<std::string, std::vector<std::size_t>> groups;
  const auto numbers = [&](std::size_t at) {
    const Tree::Value entry = entries.item(at);
    return std::pair(entry["collective_seq_id"].number(entry["seq_id"].number(0)),
                     entry["p2p_seq_id"].number(0));
  };
  const auto closes = [&](std::size_t at) {
    return entries.item(at)["profiling_name"].text().ends_with("coalesced");
  };
  for (std::size_t at = 0; at < entries.size(); ++at) {
    progress.push_back(own_progress(entries.item(at)));
    std::vector<std::size_t>& earlier = groups[group_name_in(entries.item(at))];
    // The members of a batch share its numbers, and only the entry that closes it is ever updated.
    bool has_members = false;
    for (auto member = earlier.rbegin();
         closes(at) && member != earlier.rend() && numbers(*member) == numbers(at) && !closes(*member);
         ++member) {
      if (progress[*member] != Progress::ended) progress[*member] = progress[at];
      has_members = true;
    }
    if (has_members) progress[at] = Progress::no_call;
    earlier.push_back(at);
  }
  for (const auto& [name, places] : groups) doubt_endless_messages(entries, places, progress);
  return progress;
}

}  // namespace stallmap::hang
