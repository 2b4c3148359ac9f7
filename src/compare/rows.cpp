#include "compare/rows.hpp"

namespace stallmap::compare {

std::vector<record::Field<ChangeRow>> ChangeRow::fields() {
  return {
      {"kind", "", "The kind of rate: link, uplink, cpu, storage, gpu, peer, collective or job",
       &ChangeRow::kind},
      {"host", "", "Host name; empty if the rate is not one host's", &ChangeRow::host},
      {"device", "", "The NIC, GPU or leaf, if any", &ChangeRow::device},
      {"name", "", "What was measured", &ChangeRow::name},
      {"old_value", "", "The median rate of the earlier runs", &ChangeRow::old_value},
      {"new_value", "", "The new run's rate, in the same units", &ChangeRow::new_value},
      {"band", "fraction", "The share by which noise could make the rate fall", &ChangeRow::band},
  };
}

}  // namespace stallmap::compare
