#include "import/rows.hpp"

namespace stallmap::import {

std::vector<record::Field<ImportedTestRow>> ImportedTestRow::fields() {
  return {
      {"cycle", "", "The table's number, as in the column cycle of the rows", &ImportedTestRow::cycle},
      {"collective", "", "The collective; empty if the log does not show it", &ImportedTestRow::collective},
      {"ranks", "count", "Its ranks; -1 if the log does not show them", &ImportedTestRow::ranks},
      {"nodes", "count", "Its nodes; -1 if the log does not show them", &ImportedTestRow::nodes},
      {"failure", "", "The first error, if it crashed", &ImportedTestRow::failure},
      {"failed_hosts", "", "The hosts on which it crashed, with commas", &ImportedTestRow::failed_hosts},
      {"groups", "count", "Groups into which its ranks were split", &ImportedTestRow::groups},
      {"unfinished", "", "1 if the log ends before the test does, with no error", &ImportedTestRow::unfinished},
      {"host", "", "Its node, if it had only one", &ImportedTestRow::host},
  };
}

std::vector<record::Field<TraceRow>> TraceRow::fields() {
  return {
      {"rank", "", "The rank", &TraceRow::rank},
      {"file", "", "The trace's path", &TraceRow::file},
      {"steps_from", "", "What marks its steps: profiler, optimizer or none", &TraceRow::steps_from},
      {"first_step", "", "The profiler's number of the first step that all ranks have", &TraceRow::first_step},
      {"last_step", "", "The profiler's number of the last step that all ranks have", &TraceRow::last_step},
      {"span_seconds", "s", "Time from the device's first work to its last", &TraceRow::span_seconds},
      {"busy_seconds", "s", "Time with any kernel or copy", &TraceRow::busy_seconds},
      {"compute_seconds", "s", "Time with a kernel that computes", &TraceRow::compute_seconds},
      {"communication_seconds", "s", "Time with a kernel that communicates", &TraceRow::communication_seconds},
      {"exposed_seconds", "s", "Time with a kernel that communicates and none that computes",
       &TraceRow::exposed_seconds},
  };
}

std::vector<record::Field<BreakdownRow>> BreakdownRow::fields() {
  using Row = BreakdownRow;
  return {
      {"rank", "", "The rank", &Row::rank},
      {"host", "", "Host name; empty if it is not known", &Row::host},
      {"step_seconds", "s", "The whole step, which is the sum of the next six columns", &Row::step_seconds},
      {"compute_seconds", "s", "The device's own work", &Row::compute_seconds},
      {"exposed_communication_seconds", "s",
       "Communication with no compute beside it, waits for late ranks included",
       &Row::exposed_communication_seconds},
      {"loader_seconds", "s", "Idle while the host waited for a batch", &Row::loader_seconds},
      {"launch_seconds", "s", "Idle while the host ran operators, and between kernels", &Row::launch_seconds},
      {"copy_seconds", "s", "Copies from and to the host that nothing hid", &Row::copy_seconds},
      {"other_seconds", "s", "Idle for any other reason", &Row::other_seconds},
      {"steps_last", "count", "Steps in which it had the least exposed communication", &Row::steps_last},
  };
}

std::vector<record::Field<FileProblemRow>> FileProblemRow::fields() {
  return {{"file", "", "The file's path", &FileProblemRow::file},
          {"problem", "", "Why it was not read, or not in full", &FileProblemRow::problem}};
}

}  // namespace stallmap::import
