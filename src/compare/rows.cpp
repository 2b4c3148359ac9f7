#include "compare/rows.hpp"

namespace stallmap::compare {

std::vector<record::Field<ChangeRow>> ChangeRow::fields() {
  return {
      {"kind", "", "As in the metrics", &ChangeRow::kind},
      {"host", "", "Empty if it is not one host's", &ChangeRow::host},
      {"device", "", "The NIC, GPU or leaf, if any", &ChangeRow::device},
      {"name", "", "What was measured", &ChangeRow::name},
      {"old_value", "", "The median of the earlier runs", &ChangeRow::old_value},
      {"new_value", "", "In the same units", &ChangeRow::new_value},
      {"band", "fraction", "The fall that noise could explain", &ChangeRow::band},
  };
}

}  // namespace stallmap::compare
