#include "import/rows.hpp"

namespace stallmap::import {

std::vector<record::Field<ImportedTestRow>> ImportedTestRow::fields() {
  return {
      {"cycle", "", "Its number, as in the rows", &ImportedTestRow::cycle},
      {"collective", "", "Empty if the log does not show it", &ImportedTestRow::collective},
      {"ranks", "count", "-1 if the log does not show it", &ImportedTestRow::ranks},
      {"nodes", "count", "The same", &ImportedTestRow::nodes},
      {"failure", "", "The first error, if it crashed", &ImportedTestRow::failure},
      {"failed_hosts", "", "Where, with commas", &ImportedTestRow::failed_hosts},
  };
}

std::vector<record::Field<FileProblemRow>> FileProblemRow::fields() {
  return {{"file", "", "Its path", &FileProblemRow::file}, {"problem", "", "Why", &FileProblemRow::problem}};
}

}  // namespace stallmap::import
