#include "diagnose/diagnose.hpp"

#include "diagnose/run_diagnosis.hpp"

namespace stallmap::diagnose {

core::Diagnosis diagnose(const core::RunRecord& record) {
  return record.command == "run" ? diagnose_run(record) : core::Diagnosis{};
}

}  // namespace stallmap::diagnose
