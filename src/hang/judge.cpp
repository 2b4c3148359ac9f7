#include "hang/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "hang/judge/thresholds.hpp"
#include "hang/judge/waits.hpp"

namespace stallmap::hang {
namespace {

using record::Part;

constexpr std::string_view kWorkerLoop = " in _worker_loop\n";

/// A forked worker still has the frames in which its parent started it.
std::string own_frames(const std::string& worker_stack) {
  const std::size_t loop = worker_stack.find(kWorkerLoop);
  return loop == std::string::npos ? worker_stack : worker_stack.substr(worker_stack.rfind('\n', loop) + 1);
}

class HangTeller {
 public:
  HangTeller(const Scene& scene, Origin origin) : scene_(&scene), origin_(std::move(origin)) {
    for (const StillRow& row : scene.ranks) {
      if (std::ranges::binary_search(origin_.ranks, row.rank)) rows_.push_back(row);
    }
    if (rows_.empty()) rows_.push_back({.rank = -1, .state = state::kSilent});
    if (origin_.cause == Cause::storage && is_everywhere()) origin_.named = false;
  }

  [[nodiscard]] record::Finding finding() const {
    constexpr std::array kParts{Part::node,     Part::storage, Part::settings,   Part::gpu,
                                Part::settings, Part::network, Part::measurement};
    record::Finding finding{.kind = "hang",
                            .severity = record::Severity::fail,
                            .text = sentence(),
                            .hosts = origin_.named ? hosts() : hosts_with_ports_down(),
                            .part = kParts.at(static_cast<std::size_t>(origin_.cause)),
                            .ranks = origin_.named ? origin_.ranks : std::vector<int>{},
                            .figures = {{"waiting_ranks", static_cast<double>(origin_.waiting.size())}}};
    constexpr std::array kAdvice{
        "Look in the job's log for why the rank ended, and see whether its node is up.",
        "Check the file system that the job reads or writes, from the node that is blocked.",
        "Find what that rank is doing, from its stack or its log. Its hardware may well be sound.",
        "Look for a CUDA error in that rank's log, and for Xid errors in its node's dmesg.",
        "Find the branch of the code that only some ranks take. This is no fault of the hardware.",
        "Run stallmap links on the job's nodes, to find the dead path.",
        "Compare the ranks' stacks, and look for one that is not where the others are."};
    finding.advice = kAdvice.at(static_cast<std::size_t>(origin_.cause));
    if (!finding.hosts.empty()) finding.scope = record::Scope::host;
    return finding;
  }

  [[nodiscard]] std::string headline() const {
    constexpr std::array kWhat{"dead", "blocked in storage", "stuck", "stuck on the GPU",
                               "in a different collective"};
    if (origin_.cause == Cause::network) return "the network has stopped";
    if (origin_.cause == Cause::unknown) return "nothing shows why";
    if (!origin_.named && origin_.cause == Cause::mismatch) return "its ranks are in different collectives";
    return fmt::format("{}{} {} {}", base::rank_list(origin_.ranks),
                       hosts().empty() ? "" : " on " + base::host_list(hosts()), verb("is", "are"),
                       origin_.named || origin_.cause != Cause::dead
                           ? kWhat.at(static_cast<std::size_t>(origin_.cause))
                           : "not seen");
  }

  void add_rows(std::vector<OriginRow>& rows) const {
    constexpr std::array kNames{"dead", "storage", "stuck", "gpu", "mismatch", "network", "unknown"};
    const OpenCallRow call = origin_.call.value_or(OpenCallRow{.sequence = -1});
    const auto other = std::ranges::find_if(scene_->ranks, [&](const StillRow& row) {
      return origin_.cause == Cause::mismatch && row.rank == origin_.waiting.front();
    });
    for (const StillRow& own : rows_) {
      rows.push_back({.cause = kNames.at(static_cast<std::size_t>(origin_.cause)),
                      .rank = origin_.named ? own.rank : -1,
                      .host = origin_.named ? own.host : base::host_list(hosts_with_ports_down()),
                      .operation = call.operation,
                      .group = call.group,
                      .sequence = call.sequence,
                      .steps = own.steps,
                      .stack_rank = own.rank,
                      .stack = own.worker_stack.empty() ? own.stack : own_frames(own.worker_stack)});
      if (other != scene_->ranks.end()) {
        rows.back().other_rank = other->rank;
        rows.back().other_stack = other->stack;
      }
      if (!origin_.named) return;
    }
  }

 private:
  template <class Rows, class Test>
  static std::vector<std::string> hosts_where(const Rows& rows, const Test& test) {
    std::set<std::string> hosts;
    for (const StillRow& row : rows) {
      if (!row.host.empty() && test(row)) hosts.insert(row.host);
    }
    return {hosts.begin(), hosts.end()};
  }

  [[nodiscard]] std::vector<std::string> hosts() const {
    return hosts_where(rows_, [](const StillRow&) { return true; });
  }

  [[nodiscard]] std::vector<std::string> hosts_with_ports_down() const {
    return hosts_where(scene_->ranks, [&](const StillRow& row) {
      return origin_.cause == Cause::network && !row.down_ports.empty();
    });
  }

  /// A server that has stopped holds the workers of ranks that still had batches too.
  [[nodiscard]] bool is_everywhere() const {
    const auto blocked = hosts_where(scene_->ranks, [](const StillRow& row) { return row.in_storage == 1; });
    return blocked.size() > 1 &&
           2 * blocked.size() > hosts_where(scene_->ranks, [](const StillRow&) { return true; }).size();
  }

  [[nodiscard]] std::string call_text(const OpenCallRow& call, bool with_size = false) const {
    const std::string size =
        with_size && call.elements >= 0 ? " of " + base::counted(call.elements, "element") : "";
    if (call.peer >= 0)
      return fmt::format("a {} {} rank {}", call.operation, call.operation == "send" ? "to" : "from",
                         call.peer);
    const auto group = std::ranges::find(scene_->groups, call.group, &MembersRow::group);
    const bool described =
        group != scene_->groups.end() && !group->description.empty() && group->description != "undefined";
    return fmt::format("{}{} (number {} in group {}{})", call.operation, size, call.sequence, call.group,
                       described ? ", " + group->description : "");
  }

  [[nodiscard]] const char* verb(const char* one, const char* several) const {
    return origin_.ranks.size() > 1 ? several : one;
  }

  [[nodiscard]] std::string stuck_text() const {
    const StillRow& own = rows_.front();
    if (std::isnan(own.still_seconds)) return fmt::format("{} not called it", verb("has", "have"));
    if (own.state == state::kStopped) return fmt::format("{} been stopped by a signal", verb("has", "have"));
    const std::map<std::string, const char*> places{{"loader", "waiting for the loader"},
                                                    {"checkpoint", "in a checkpoint"},
                                                    {"compilation", "in compilation"},
                                                    {"evaluation", "in an evaluation"},
                                                    {"collective", "in a call that no other rank knows of"},
                                                    {"start", "before the first step"}};
    return fmt::format(
        "{} stuck {}{}{}{}", verb("is", "are"),
        places.contains(own.doing) ? places.at(own.doing) : "in the job's own code",
        own.busy_cpus > hang_threshold::kBusyCpus ? ", busy on a CPU" : "",
        own.holds_interpreter == 1 ? ", and Python's lock is held" : "",
        own.busy_cpus > hang_threshold::kBusyCpus
            ? ". If that work is meant to take so long, allow more with stallmap watch --hang-after"
            : "");
  }

  [[nodiscard]] std::string dead_text() const {
    if (rows_.front().state == state::kEnded) return fmt::format("{} ended", verb("has", "have"));
    const bool live =
        std::ranges::any_of(scene_->ranks, [](const StillRow& row) { return row.still_seconds >= 0; });
    return std::string(live ? verb("does not answer, so its node is dead or cannot reach the results' folder",
                                   "do not answer, so their nodes are dead or cannot reach the results' folder")
                            : "left no dump") +
           (origin_.named ? "" : ". They are too many to say which is at fault");
  }

  [[nodiscard]] std::string network_text() const {
    const OpenCallRow& call = origin_.call.value();
    std::string text =
        fmt::format("Every rank has come to {}, and it does not end on {}. The network has stopped",
                    call_text(call), base::rank_list(origin_.waiting));
    const auto down =
        std::ranges::find_if(scene_->ranks, [](const StillRow& row) { return !row.down_ports.empty(); });
    if (down != scene_->ranks.end())
      return text + fmt::format(": {} on {} has gone down.", down->down_ports, down->host);
    if (call.backend != "gloo" && call.started == 0)
      text += ", unless a GPU hangs in a kernel before it; look for Xid errors in dmesg";
    return text + ". stallmap links finds a dead path.";
  }

  [[nodiscard]] std::string sentence() const {
    const std::string waiting = base::rank_list(origin_.waiting);
    const char* wait = origin_.waiting.size() > 1 ? "wait" : "waits";
    if (origin_.cause == Cause::network) return network_text();
    if (origin_.cause == Cause::unknown && origin_.call.value().started < 0) {
      return fmt::format(
          "The flight recorder does not say which batched messages of group {} have ended, so the waits cannot "
          "be followed. Compare the ranks' stacks.",
          origin_.call.value().group);
    }
    if (origin_.cause == Cause::unknown) {
      return fmt::format(
          "R{} {} in {}, and nothing shows for whom. Gloo's dumps do not list a group's ranks: give the job's "
          "size to stallmap import --ranks.",
          waiting.substr(1), wait, call_text(origin_.call.value()));
    }
    const std::string who = "R" + base::rank_list(origin_.ranks).substr(1) +
                            (hosts().empty() ? "" : " on " + base::host_list(hosts()));
    if (origin_.cause == Cause::gpu) {
      return fmt::format(
          "{} {} behind: the GPU of rank {} has not got through {}, and the other GPUs have. Look for "
          "a CUDA error in the log, and for Xid errors in dmesg.",
          who, verb("is", "are"), origin_.ranks.front(), call_text(origin_.call.value()));
    }
    if (origin_.cause == Cause::mismatch) {
      const bool by_size = origin_.call.value().operation == origin_.own_call.value().operation;
      return fmt::format("{} called {}, while {} {} in {}.{}", who,
                         call_text(origin_.own_call.value(), by_size), waiting, wait,
                         call_text(origin_.call.value(), by_size),
                         origin_.named ? "" : " Nothing shows which side is wrong.");
    }
    const std::string what =
        origin_.cause == Cause::dead ? dead_text()
        : origin_.cause == Cause::storage
            ? fmt::format("{} blocked in storage{}{}", verb("is", "are"),
                          rows_.front().worker_stack.empty() ? "" : ", in a worker of the loader",
                          is_everywhere() ? ". Most nodes are, so look at the server" : "")
            : stuck_text();
    if (!origin_.call) return fmt::format("{} {}.", who, what);
    return fmt::format("R{} {} in {}. {} {}.", waiting.substr(1), wait, call_text(*origin_.call), who, what);
  }

  const Scene* scene_;
  Origin origin_;
  std::vector<StillRow> rows_;
};

}  // namespace

std::string add_hang(const record::RunRecord& record, record::Diagnosis& diagnosis) {
  Scene scene;
  scene.add(record);
  std::vector<OriginRow> rows;
  std::vector<std::string> sentences;
  for (Origin& origin : origins_of(scene)) {
    const HangTeller teller(scene, std::move(origin));
    teller.add_rows(rows);
    sentences.push_back(teller.headline());
    diagnosis.findings.push_back(teller.finding());
  }
  diagnosis.tables["hang"] = record::to_table(rows);
  if (!scene.ranks.empty()) diagnosis.thresholds.merge(hang_threshold::all());
  if (constexpr std::size_t kMostTold = 2; sentences.size() > kMostTold) {
    const std::string more = base::counted(sentences.size() - kMostTold, "more cause is", "more causes are");
    sentences.resize(kMostTold);
    sentences.push_back(more + " below");
  }
  return rows.empty() ? "" : fmt::format("The job hangs: {}.", base::join(sentences, ", and "));
}

std::string stacks_text(const record::Diagnosis& diagnosis) {
  constexpr std::size_t kMostStacks = 3;
  std::set<std::string> shown;
  std::string text;
  const auto add = [&](std::int64_t rank, std::int64_t steps, const std::string& stack) {
    if (stack.empty() || shown.size() == kMostStacks || !shown.insert(stack).second) return;
    text += fmt::format("\nPython stack of {}rank {}{}, innermost call last:\n",
                        stack.find(kWorkerLoop) == std::string::npos ? "" : "a loader worker of ", rank,
                        steps < 0 ? "" : " after " + base::counted(static_cast<std::size_t>(steps), "step"));
    for (const std::string& line : base::split(base::trim(stack), '\n')) text += "  " + line + "\n";
  };
  for (const OriginRow& row : record::rows_of<OriginRow>(diagnosis, "hang")) {
    add(row.stack_rank, row.steps, row.stack);
    add(row.other_rank, -1, row.other_stack);
  }
  return text;
}

}  // namespace stallmap::hang
