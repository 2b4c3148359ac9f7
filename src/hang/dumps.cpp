#include "hang/dumps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/collective.hpp"
#include "base/error.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "hang/entries.hpp"
#include "options/text_file.hpp"

namespace stallmap::hang {
namespace {

using Value = Tree::Value;

constexpr std::size_t kMostOpenCalls = 256;
constexpr std::size_t kMostGroups = 4096;
constexpr std::size_t kMostFrames = 64;
constexpr std::size_t kLongestName = 256;
constexpr std::int64_t kMostSequence = std::int64_t{1} << 48;
/// How far a rank can run ahead of a peer that has not ended a collective.
constexpr std::int64_t kMostLead = 256;

std::string name_in(const Value& value) {
  return base::printable(std::string_view(value.text()).substr(0, kLongestName));
}

std::int64_t elements_in(const Value& shapes) {
  double sum = shapes.size() == 0 ? -1 : 0;
  for (std::size_t tensor = 0; tensor < std::min<std::size_t>(shapes.size(), 64); ++tensor) {
    double product = 1;
    for (std::size_t axis = 0; axis < std::min<std::size_t>(shapes.item(tensor).size(), 8); ++axis)
      product *= static_cast<double>(shapes.item(tensor).item(axis).number(0));
    sum += product;
  }
  return sum >= 0 && sum < 1e18 ? static_cast<std::int64_t>(sum) : -1;
}

std::string stack_in(const Value& frames) {
  std::string stack;
  for (std::size_t at = std::min(frames.size(), kMostFrames); at-- > 0;) {
    const Value frame = frames.item(at);
    stack += fmt::format("{}:{} in {}\n", name_in(frame["filename"]), frame["line"].number(0),
                         name_in(frame["name"]));
  }
  return stack;
}

/// Its name is such as "nccl:send 0->3", where the peer is a place in the group.
OpenCallRow call_in(const Value& entry, Progress progress, const std::vector<int>& members) {
  const std::string name = name_in(entry["profiling_name"]);
  const std::size_t colon = name.find(':');
  const std::size_t space = name.find(' ');
  OpenCallRow call{.sequence = entry["collective_seq_id"].number(entry["seq_id"].number(0)),
                   .operation = base::operation_name(name.substr(colon + 1, space - colon - 1)),
                   .elements = elements_in(entry["input_sizes"]),
                   .backend = name.substr(0, colon == std::string::npos ? 0 : colon),
                   .started = progress == Progress::unknown   ? -1
                              : progress == Progress::started ? 1
                                                              : 0,
                   .retired = progress == Progress::ended ? 1 : 0,
                   .timeout_seconds = static_cast<double>(entry["timeout_ms"].number(0)) / 1000};
  if (call.operation == "send" || call.operation == "recv") {
    const auto place = options::number_in(name.substr(name.find_last_of("->") + 1));
    if (place && *place >= 0 && *place < static_cast<double>(members.size()))
      call.peer = members[static_cast<std::size_t>(*place)];
    call.sequence = entry["message_number"].number(0);
  }
  call.sequence = std::clamp<std::int64_t>(call.sequence, 0, kMostSequence);
  return call;
}

void count_call(const OpenCallRow& call, const Value& entry, std::map<std::string, ProgressRow>& progress) {
  const ProgressRow first{.rank = call.rank, .group = call.group, .finished = kMostSequence};
  ProgressRow& row = progress.try_emplace(call.group, first).first->second;
  row.entered = std::max(row.entered, call.sequence);
  if (call.retired == 0) row.finished = std::min(row.finished, call.sequence - 1);
  // The recorder of watch has only counted them, and a GPU may not have begun any.
  if (entry["only_counted"].number(0) != 0) row.finished = 0;
}

}  // namespace

Tree parse_dump(std::string_view bytes) {
  if (bytes.empty()) throw base::UsageError("it is empty");
  if (bytes.starts_with('\x80')) return Tree::from_pickle(bytes);
  const std::string text = options::normalise_text(std::string(bytes));
  if (!base::trim(text).starts_with('{')) throw base::UsageError("it is neither a pickle nor a JSON object");
  return Tree::from_json(text);
}

Dumps::Group& Dumps::group_of(const std::string& name, const Value& config) {
  std::string ranks = config["ranks"].text();
  for (std::size_t at = 0; at < config["ranks"].size(); ++at)
    ranks += fmt::format("{},", config["ranks"].item(at).number(-1));
  if (const auto found = groups_.find({name, ranks}); found != groups_.end()) return found->second;
  Group group{.row = {.group = name, .description = name_in(config["desc"])},
              .members = base::expand_ranks(ranks)};
  // The parts of a group that was split have one name.
  if (!group.members.empty() && ++namesakes_[name] > 1)
    group.row.group += fmt::format("/{}", group.members.front());
  return groups_[{name, ranks}] = std::move(group);
}

std::map<std::string, Dumps::Group*> Dumps::groups_in(const Value& configs) {
  std::map<std::string, Group*> own;
  for (std::size_t at = 0; at < std::min(configs.size(), 2 * kMostGroups); at += 2) {
    const std::string name = name_in(configs.item(at));
    if (!name.empty() && !own.contains(name)) own[name] = &group_of(name, configs.item(at + 1));
  }
  return own;
}

/// Only the recorder of watch counts these: [group, operation, peer, count].
void Dumps::add_messages(std::int64_t rank, const Value& messages, const std::map<std::string, Group*>& own) {
  for (std::size_t at = 0; at < messages.size(); ++at) {
    const Value row = messages.item(at);
    const auto group = own.find(name_in(row.item(0)));
    if (group == own.end()) continue;
    const std::int64_t peer = row.item(2).number(-1);
    const bool sends = row.item(1).text() == "send";
    scene_.progress.push_back(
        {.rank = rank,
         .group = channel_name(group->second->row.group, sends ? rank : peer, sends ? peer : rank),
         .entered = row.item(3).number(0)});
  }
}

void Dumps::add(std::int64_t rank, const Value& dump) {
  const Value entries = dump["entries"];
  const Value configs = dump["pg_config"];
  if (entries.kind() != Tree::Kind::list && configs.kind() != Tree::Kind::map)
    throw base::UsageError("it is no dump of PyTorch's flight recorder");
  std::map<std::string, Group*> own = groups_in(configs);
  Status& status = statuses_.emplace_back(Status{.rank = rank});
  const Value counts = dump["pg_status"];
  for (std::size_t at = 0; at < std::min(counts.size(), 2 * kMostGroups); at += 2)
    status.finished[counts.item(at).number(-1)] = counts.item(at + 1)["last_completed_collective"].number(-1);

  std::map<std::string, ProgressRow> progress;
  std::vector<OpenCallRow> open;
  std::optional<OpenCallRow> last;
  Value frames = dump["frames"];
  const std::vector<Progress> reached = progress_of(entries);
  for (std::size_t at = 0; at < entries.size(); ++at) {
    if (reached[at] == Progress::no_call) continue;
    const Value entry = entries.item(at);
    const Value named = entry["process_group"];
    const std::string name = group_name_in(entry);
    if (!own.contains(name) && own.size() >= kMostGroups) continue;
    Group*& group = own[name];
    if (group == nullptr) group = &group_of(name, dump["no group"]);
    if (group->row.description.empty()) group->row.description = name_in(named.item(1));
    group->seen.insert(static_cast<int>(rank));
    OpenCallRow call = call_in(entry, reached[at], group->members);
    call.rank = rank;
    call.group = group->row.group;
    status.finished.erase(entry["pg_id"].number(-1));
    group->numbers.insert(entry["pg_id"].number(-1));
    const bool is_message = call.operation == "send" || call.operation == "recv";
    if (!is_message && (entry["is_p2p"].number(0) != 0 || call.sequence == 0)) continue;
    if (!is_message) count_call(call, entry, progress);
    if (open.empty()) frames = entry["frames"];
    if (call.retired == 0 && open.size() < kMostOpenCalls) open.push_back(call);
    last = std::move(call);
  }
  add_messages(rank, dump["messages"], own);
  if (open.empty() && last) open.push_back(*last);
  scene_.ranks.push_back({.rank = rank, .stack = stack_in(frames)});
  scene_.calls.insert(scene_.calls.end(), open.begin(), open.end());
  for (auto& [name, row] : progress) {
    row.finished = std::min(row.finished, row.entered);
    status.groups.insert(name);
    scene_.progress.push_back(row);
  }
}

/// A dump of only the open calls has no entry for a group that is at rest, and its status is under a number of
/// the rank's own. Ranks that are in the same groups have the same numbers.
void Dumps::guess_progress(Scene& scene) const {
  std::map<std::string, std::int64_t> first_open;
  for (const OpenCallRow& call : scene.calls) {
    if (call.peer >= 0 || call.retired != 0) continue;
    std::int64_t& first = first_open.try_emplace(call.group, call.sequence).first->second;
    first = std::min(first, call.sequence);
  }
  std::map<std::int64_t, const Status*> by_rank;
  for (const Status& status : statuses_) by_rank[status.rank] = &status;
  for (const auto& [key, group] : groups_) {
    const auto open = first_open.find(group.row.group);
    if (open == first_open.end() || group.numbers.size() != 1) continue;
    for (const int member : group.members) {
      const auto status = by_rank.find(member);
      if (status == by_rank.end() || status->second->groups.contains(group.row.group)) continue;
      const auto count = status->second->finished.find(*group.numbers.begin());
      if (count == status->second->finished.end() || count->second < 0 ||
          count->second > open->second + kMostLead)
        continue;
      scene.progress.push_back(
          {.rank = member, .group = group.row.group, .entered = count->second, .finished = count->second});
    }
  }
}

Scene Dumps::scene(std::int64_t ranks) const {
  Scene scene = scene_;
  guess_progress(scene);
  std::int64_t seen = ranks;
  for (const StillRow& row : scene.ranks) seen = std::max(seen, row.rank + 1);
  for (const auto& [key, group] : groups_) {
    MembersRow& row = scene.groups.emplace_back(group.row);
    std::vector<int> members = group.members;
    // Gloo's dumps list no ranks.
    if (members.empty() && row.group == "0") {
      members.resize(static_cast<std::size_t>(seen));
      std::iota(members.begin(), members.end(), 0);
      row.listed = ranks > 0 ? 1 : 0;
    } else if (members.empty()) {
      members.assign(group.seen.begin(), group.seen.end());
      row.listed = 0;
    }
    row.ranks = base::short_ranks(members);
  }
  return scene;
}

}  // namespace stallmap::hang
