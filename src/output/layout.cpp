#include "output/layout.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "record/lead.hpp"

namespace stallmap::output {

std::string columns(const std::vector<std::vector<std::string>>& rows, std::string_view alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths.at(column) = std::max(widths.at(column), row[column].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += "  " + (alignment[column] == '>' ? padding + row[column] : row[column] + padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string lead_text(const record::Diagnosis& diagnosis) {
  std::string answer = diagnosis.headline;
  std::string detail = diagnosis.detail;
  if (answer.empty() && diagnosis.verdict) {
    answer = diagnosis.verdict->text;
    detail = diagnosis.verdict->detail;
    // A verdict is about rates alone, and a broken part matters more.
    if (std::string failure = record::failure_line(diagnosis.findings); !failure.empty())
      detail = base::trim(std::exchange(answer, std::move(failure)) + " " + detail);
  }
  if (answer.empty()) return "";
  return answer + "\n" + (diagnosis.next_step.empty() ? "" : kWhatToDo + diagnosis.next_step + "\n") +
         (detail.empty() ? "" : detail + "\n");
}

std::string remedies_text(const record::Diagnosis& diagnosis) {
  std::string text;
  for (const record::Remedy& remedy : diagnosis.remedies) {
    const std::string line = record::remedy_text(remedy, diagnosis.end_to_end);
    if (line != diagnosis.next_step) text += "  " + line + "\n";
  }
  return text.empty() ? "" : "Further advice:\n" + text + "\n";
}

std::string number_text(double value) {
  return std::isnan(value) ? "" : base::format_number(value);
}

std::string rate_text(double bytes_per_s) {
  return std::isnan(bytes_per_s) ? "" : base::format_rate(bytes_per_s);
}

}  // namespace stallmap::output
