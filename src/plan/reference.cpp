#include "plan/plan.hpp"
#include "plan/rows.hpp"

namespace stallmap::plan {

void add_reference(record::Reference& reference) {
  reference.add_table<PlanRow>("plan");
  reference.add_table<PlanCheckRow>("checks");
  reference.add_table<AssumptionRow>("assumptions");
  reference.add_table<MeasuredSizeRow>("runs");
  reference.add_kinds({
      {"partial_run", "warn", "A run that the plan rests on did not finish.",
       "Repeat that run, or leave its file out."},
  });
}

}  // namespace stallmap::plan
