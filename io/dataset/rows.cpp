#include "io/dataset/rows.hpp"

namespace stallmap::dataset {

std::vector<record::Field<DatasetRow>> DatasetRow::fields() {
  return {
      {"rank", "", "MPI rank", &DatasetRow::rank},
      {"files", "count", "Files written", &DatasetRow::files},
      {"bytes", "bytes", "Bytes written", &DatasetRow::bytes},
      {"kept_files", "count", "Files that an earlier run had finished", &DatasetRow::kept_files},
      {"seconds", "s", "Time spent writing", &DatasetRow::seconds},
  };
}

std::vector<record::Field<DatasetTotalRow>> DatasetTotalRow::fields() {
  return {
      {"complete", "boolean", "Whether all its files are there", &DatasetTotalRow::complete},
      {"files", "count", "Files written by this run", &DatasetTotalRow::files},
      {"bytes", "bytes", "Bytes written by this run", &DatasetTotalRow::bytes},
      {"kept_files", "count", "Files that an earlier run had finished", &DatasetTotalRow::kept_files},
      {"bytes_per_s", "bytes/s", "The rate of making and writing the files; NaN if there were none",
       &DatasetTotalRow::bytes_per_s},
  };
}

}  // namespace stallmap::dataset
