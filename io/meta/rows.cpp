#include "io/meta/rows.hpp"

namespace stallmap::meta {

std::vector<record::Field<MetaRow>> MetaRow::fields() {
  return {
      {"iteration", "", "The repetition", &MetaRow::iteration},
      {"rank", "", "MPI rank", &MetaRow::rank},
      {"operation", "", "As mdtest names it, such as File creation", &MetaRow::operation},
      {"items", "count", "Done", &MetaRow::items},
      {"seconds", "s", "From the common start", &MetaRow::seconds},
  };
}

std::vector<record::Field<MetaRateRow>> MetaRateRow::fields() {
  return {
      {"operation", "", "As mdtest names it", &MetaRateRow::operation},
      {"ops_per_s", "1/s", "The mean of the repetitions. Each is all ranks' items over the slowest rank's time",
       &MetaRateRow::ops_per_s},
      {"most_ops_per_s", "1/s", "The best repetition's", &MetaRateRow::most_ops_per_s},
      {"least_ops_per_s", "1/s", "The worst repetition's", &MetaRateRow::least_ops_per_s},
      {"deviation_ops_per_s", "1/s", "The repetitions' standard deviation", &MetaRateRow::deviation_ops_per_s},
  };
}

}  // namespace stallmap::meta
