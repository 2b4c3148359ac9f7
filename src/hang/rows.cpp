#include "hang/rows.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace stallmap::hang {

std::vector<record::Field<StillRow>> StillRow::fields() {
  return {
      {"rank", "", "The rank", &StillRow::rank},
      {"host", "", "Host name; empty if it is not known", &StillRow::host},
      {"state", "", "running, stopped (by a signal), ended, or silent if nothing came from it",
       &StillRow::state},
      {"doing", "",
       "What it is in: start, loader, checkpoint, compilation, evaluation or collective; empty for its own "
       "code",
       &StillRow::doing},
      {"in_storage", "boolean", "Whether it, or a worker of its loader, is blocked in storage",
       &StillRow::in_storage},
      {"holds_interpreter", "boolean", "Whether a thread keeps Python's lock", &StillRow::holds_interpreter},
      {"still_seconds", "s", "Time since its last sign of life", &StillRow::still_seconds},
      {"busy_cpus", "count", "CPUs that its training thread and its child processes use", &StillRow::busy_cpus},
      {"steps", "count", "Steps that it has taken", &StillRow::steps},
      {"down_ports", "", "Its node's ports that were up when the job began and are not now",
       &StillRow::down_ports},
      {"stack", "", "Its Python stack, innermost call last; kept for a few ranks", &StillRow::stack},
      {"worker_stack", "", "The Python stack of the loader's worker that it waits for",
       &StillRow::worker_stack},
  };
}

std::vector<record::Field<OpenCallRow>> OpenCallRow::fields() {
  return {
      {"rank", "", "The rank", &OpenCallRow::rank},
      {"group", "", "Its process group's name", &OpenCallRow::group},
      {"sequence", "", "Its number in the group, or among the messages to or from its peer; 0 if not known",
       &OpenCallRow::sequence},
      {"operation", "", "The operation, such as all_reduce", &OpenCallRow::operation},
      {"peer", "", "The other rank of a send or a recv; else -1", &OpenCallRow::peer},
      {"elements", "count", "Elements in its input; -1 if not known", &OpenCallRow::elements},
      {"backend", "", "PyTorch's back end, such as nccl", &OpenCallRow::backend},
      {"started", "", "1 if its kernel was seen to start; -1 if it may have ended unseen",
       &OpenCallRow::started},
      {"retired", "boolean", "Whether it has ended, even by a time-out", &OpenCallRow::retired},
      {"timeout_seconds", "s", "The time after which PyTorch ends it; 0 if not known",
       &OpenCallRow::timeout_seconds},
  };
}

std::vector<record::Field<ProgressRow>> ProgressRow::fields() {
  return {
      {"rank", "", "The rank", &ProgressRow::rank},
      {"group", "", "The group's name, or GROUP:FROM>TO for messages", &ProgressRow::group},
      {"entered", "", "The number of the last call that it made", &ProgressRow::entered},
      {"finished", "", "The number of the call up to which all its calls have ended", &ProgressRow::finished},
  };
}

std::vector<record::Field<MembersRow>> MembersRow::fields() {
  return {
      {"group", "", "PyTorch's name for the group", &MembersRow::group},
      {"description", "", "The job's own name for the group", &MembersRow::description},
      {"ranks", "", "Its ranks, with commas or as FIRST-LAST:STRIDE", &MembersRow::ranks},
      {"listed", "boolean", "0 if these are only the ranks that were seen in it", &MembersRow::listed},
  };
}

std::vector<record::Field<OriginRow>> OriginRow::fields() {
  return {
      {"cause", "", "stuck, dead, storage, mismatch, gpu, network or unknown", &OriginRow::cause},
      {"rank", "", "A culprit; -1 if none can be named", &OriginRow::rank},
      {"host", "", "The culprit's host, or a host whose port is down", &OriginRow::host},
      {"operation", "", "The call in which others wait", &OriginRow::operation},
      {"group", "", "That call's process group", &OriginRow::group},
      {"sequence", "", "That call's number in its group", &OriginRow::sequence},
      {"steps", "count", "Steps that stack_rank has taken; -1 if not known", &OriginRow::steps},
      {"stack_rank", "", "The culprit, or else a rank at which the hang shows; -1 if there is none",
       &OriginRow::stack_rank},
      {"stack", "", "The Python stack of stack_rank, or of its loader's worker", &OriginRow::stack},
      {"other_rank", "", "In a mismatch, a rank of the other side; otherwise -1", &OriginRow::other_rank},
      {"other_stack", "", "The Python stack of other_rank", &OriginRow::other_stack},
  };
}

void Scene::store(record::ProbeRecord& probe) const {
  probe.status = record::probe_status::kPassed;
  probe.tables = {{"ranks", record::to_table(ranks)},
                  {"calls", record::to_table(calls)},
                  {"progress", record::to_table(progress)},
                  {"groups", record::to_table(groups)}};
}

void Scene::add(const record::RunRecord& record) {
  const auto append = [&]<class Row>(std::vector<Row>& rows, const char* table) {
    std::ranges::move(record::stored_rows<Row>(record, kHangProbe, table), std::back_inserter(rows));
  };
  append(ranks, "ranks");
  append(calls, "calls");
  append(progress, "progress");
  append(groups, "groups");
}

std::string channel_name(const std::string& group, std::int64_t from, std::int64_t to) {
  return fmt::format("{}:{}>{}", group, from, to);
}

}  // namespace stallmap::hang
