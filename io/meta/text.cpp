#include <fmt/format.h>

#include "io/bench/bench.hpp"
#include "io/meta/judge.hpp"
#include "io/meta/rows.hpp"
#include "output/layout.hpp"

namespace stallmap::meta {

std::string meta_text(const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  const auto rates = record::rows_of<MetaRateRow>(diagnosis, "operations");
  if (rates.empty()) return "";
  constexpr const char* kLine = "   {:<22} {:>14} {:>14} {:>14} {:>14}\n";
  std::string text = fmt::format("SUMMARY rate (in ops/sec): (of {} iterations)\n",
                                 record::number_of(record.settings, "repetitions")) +
                     fmt::format(kLine, "Operation", "Max", "Min", "Mean", "Std Dev") +
                     fmt::format(kLine, "---------", "---", "---", "----", "-------");
  const auto fixed = [](double value) { return fmt::format("{:.3f}", value); };
  for (const MetaRateRow& rate : rates)
    text += fmt::format(kLine, rate.operation, fixed(rate.most_ops_per_s), fixed(rate.least_ops_per_s),
                        fixed(rate.ops_per_s), fixed(rate.deviation_ops_per_s));
  return output::lead_text(diagnosis) + "\n" + text + bench::file_system_text(record) + "\n";
}

}  // namespace stallmap::meta
