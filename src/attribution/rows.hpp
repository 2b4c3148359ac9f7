#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "record/table.hpp"

namespace stallmap::attribution {

// A timeline's process groups: the tables "groups", "collectives" and "waits", beside "steps".

struct GroupRow : record::ByName {
  std::int64_t group = 0;
  std::int64_t rank = 0;

  static constexpr const char* kDescription = "The ranks of each process group";
  static std::vector<record::Field<GroupRow>> fields() {
    return {{"group", "", "The group's number, from 0", &GroupRow::group},
            {"rank", "", "One of its ranks", &GroupRow::rank}};
  }
};

struct CollectiveRow : record::ByName {
  std::string name;
  std::int64_t group = 0;

  static constexpr const char* kDescription = "A step's collectives, in an order that every rank keeps";
  static std::vector<record::Field<CollectiveRow>> fields() {
    return {{"name", "", "The same for those that different groups make at one point of the step",
             &CollectiveRow::name},
            {"group", "", "The process group that makes it", &CollectiveRow::group}};
  }
};

struct WaitRow : record::ByName {
  std::int64_t collective = 0;
  std::int64_t rank = 0;
  std::int64_t step = 0;
  double compute_seconds = 0;
  double wait_seconds = 0;

  static constexpr const char* kDescription = "Each rank's part in each collective of each step";
  static std::vector<record::Field<WaitRow>> fields() {
    return {{"collective", "", "Its row in 'collectives'", &WaitRow::collective},
            {"rank", "", "The rank", &WaitRow::rank},
            {"step", "", "Its place among the rank's rows in 'steps', from 0", &WaitRow::step},
            {"compute_seconds", "s", "The device's work since the rank's last collective in this step",
             &WaitRow::compute_seconds},
            {"wait_seconds", "s", "From then until the collective ended", &WaitRow::wait_seconds}};
  }
};

// Conclusions.

struct NodeShareRow : record::ByName {
  std::string host;
  double compute = 0;
  double storage = 0;
  double cpu = 0;
  double copy = 0;
  double reduce = 0;
  double other = 0;
  double checkpoint = 0;
  double process = 0;
  double loader = 0;

  static constexpr const char* kDescription = "Where the steps of each node's ranks spent their time";
  static std::vector<record::Field<NodeShareRow>> fields() {
    using Row = NodeShareRow;
    return {
        {"host", "", "Host name", &Row::host},
        {"compute", "fraction", "The GPU's work", &Row::compute},
        {"storage", "fraction", "Waiting for its own reads, and for the checkpoints of run", &Row::storage},
        {"cpu", "fraction", "Waiting for its own prep", &Row::cpu},
        {"copy", "fraction", "Waiting for the copy to the GPU", &Row::copy},
        {"reduce", "fraction", "In the all-reduce, which includes waiting for other ranks", &Row::reduce},
        {"other", "fraction", "The rest of the step", &Row::other},
        {"checkpoint", "fraction", "In a real job's checkpoints", &Row::checkpoint},
        {"process", "fraction", "Waiting for a real job's training process", &Row::process},
        {"loader", "fraction", "Waiting for a real job's loader, for a cause that was not seen", &Row::loader}};
  }
};

struct ScenarioRow : record::ByName {
  std::string resource;
  double factor = NAN;
  double samples_per_s = NAN;
  double low = NAN;
  double high = NAN;
  std::string next_limiter;
  std::int64_t extrapolated = 0;
  std::string hosts{};

  static constexpr const char* kDescription = "The job's rate on other hardware";
  static std::vector<record::Field<ScenarioRow>> fields() {
    return {{"resource", "", "storage, cpu, network, gpu, nodes, cache, workers, repair, exclude or combined",
             &ScenarioRow::resource},
            {"factor", "ratio",
             "How much faster or larger; for the cache, the share of the data; for workers, their number",
             &ScenarioRow::factor},
            {"samples_per_s", "samples/s", "The predicted rate", &ScenarioRow::samples_per_s},
            {"low", "samples/s", "Lower end of its range", &ScenarioRow::low},
            {"high", "samples/s", "Upper end of its range", &ScenarioRow::high},
            {"next_limiter", "", "What would limit the job then", &ScenarioRow::next_limiter},
            {"extrapolated", "", "1 if it is for a number of nodes that was not measured",
             &ScenarioRow::extrapolated},
            {"hosts", "", "Those that are repaired or excluded, as a Slurm host list", &ScenarioRow::hosts}};
  }
};

struct LeastRow : record::ByName {
  std::string resource;
  double factor = NAN;
  double samples_per_s = NAN;

  static constexpr const char* kDescription = "The least of each resource that removes its stall";
  static std::vector<record::Field<LeastRow>> fields() {
    return {{"resource", "", "storage, cpu, network, gpu, ideal_cache or page_cache", &LeastRow::resource},
            {"factor", "ratio", "How much faster; for a cache, the share of the data", &LeastRow::factor},
            {"samples_per_s", "samples/s", "The job's rate with only that changed", &LeastRow::samples_per_s}};
  }
};

}  // namespace stallmap::attribution
