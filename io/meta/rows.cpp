#include "io/meta/rows.hpp"

namespace stallmap::meta {

std::vector<record::Field<MetaRow>> MetaRow::fields() {
  return {
      {"iteration", "", "The repetition's number", &MetaRow::iteration},
      {"rank", "", "MPI rank", &MetaRow::rank},
      {"operation", "", "The operation as mdtest names it, such as File creation", &MetaRow::operation},
      {"items", "count", "Items that the rank finished", &MetaRow::items},
      {"seconds", "s", "Time from the common start until the rank had finished", &MetaRow::seconds},
  };
}

std::vector<record::Field<MetaRateRow>> MetaRateRow::fields() {
  return {
      {"operation", "", "The operation as mdtest names it", &MetaRateRow::operation},
      {"ops_per_s", "1/s",
       "Mean rate of the repetitions. Each is all ranks' items divided by the slowest rank's time",
       &MetaRateRow::ops_per_s},
      {"most_ops_per_s", "1/s", "The best repetition's rate", &MetaRateRow::most_ops_per_s},
      {"least_ops_per_s", "1/s", "The worst repetition's rate", &MetaRateRow::least_ops_per_s},
      {"deviation_ops_per_s", "1/s", "Standard deviation of the repetitions' rates",
       &MetaRateRow::deviation_ops_per_s},
  };
}

}  // namespace stallmap::meta
