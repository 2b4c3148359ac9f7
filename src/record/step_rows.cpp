#include "record/step_rows.hpp"

#include <array>

namespace stallmap::record {

namespace {

struct CostField {
  const char* name;
  const char* units;
  const char* description;
  double StepCosts::*member;
};

constexpr std::array<CostField, 13> kCosts{{
    {"step_seconds", "s", "The whole step, from the end of the one before", &StepCosts::step_seconds},
    {"data_wait_seconds", "s", "Waiting for the batch", &StepCosts::data_wait_seconds},
    {"copy_wait_seconds", "s", "Waiting for the batch's copy to the device, where the compute did not hide it",
     &StepCosts::copy_wait_seconds},
    {"compute_seconds", "s", "The device's work; an input if it is emulated", &StepCosts::compute_seconds},
    {"reduce_wait_seconds", "s", "From the end of the compute to the end of the all-reduce",
     &StepCosts::reduce_wait_seconds},
    {"copy_seconds", "s", "The whole copy of the batch to the device", &StepCosts::copy_seconds},
    {"main_cpu_seconds", "s", "CPU time of the thread that drives the device and MPI",
     &StepCosts::main_cpu_seconds},
    {"batch_bytes", "bytes", "Stored size of the files behind the batch", &StepCosts::batch_bytes},
    {"fetch_seconds", "s", "Time in the batch's reads, summed over threads", &StepCosts::fetch_seconds},
    {"fetch_cpu_seconds", "s", "CPU time of the batch's reads, with their hand-over",
     &StepCosts::fetch_cpu_seconds},
    {"prep_seconds", "s", "Time in the batch's prep, summed over threads", &StepCosts::prep_seconds},
    {"prep_cpu_seconds", "s", "CPU time of the batch's prep, with its hand-over", &StepCosts::prep_cpu_seconds},
    {"starved_seconds", "s", "Time that prep waited for the batch's reads, summed over threads",
     &StepCosts::starved_seconds},
}};

template <class Row>
std::vector<Field<Row>> with_costs(std::vector<Field<Row>> fields) {
  for (const CostField& cost : kCosts) {
    fields.push_back({cost.name, cost.units, cost.description, cost.member});
  }
  return fields;
}

}  // namespace

void StepCosts::add(const StepCosts& other, double weight) {
  for (const CostField& cost : kCosts) this->*cost.member += weight * other.*cost.member;
}

std::vector<Field<StepRow>> StepRow::fields() {
  return with_costs<StepRow>({
      {"rank", "", "MPI rank", &StepRow::rank},
      {"step", "", "Step number, from 0 after the warm-up", &StepRow::step},
  });
}

std::vector<Field<StepSummaryRow>> StepSummaryRow::fields() {
  return with_costs<StepSummaryRow>({
      {"rank", "", "MPI rank", &StepSummaryRow::rank},
      {"steps", "count", "Steps measured", &StepSummaryRow::steps},
      {"dropped", "count", "Steps that the table steps has no room for", &StepSummaryRow::dropped},
  });
}

std::vector<Field<HistogramRow>> HistogramRow::fields() {
  return {
      {"rank", "", "MPI rank", &HistogramRow::rank},
      {"from_seconds", "s", "Lower edge of the bin", &HistogramRow::from_seconds},
      {"to_seconds", "s", "Upper edge of the bin", &HistogramRow::to_seconds},
      {"steps", "count", "Steps in the bin", &HistogramRow::steps},
  };
}

}  // namespace stallmap::record
