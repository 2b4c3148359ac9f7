#include <fmt/format.h>

#include "attribution/attribution.hpp"
#include "attribution/judge/thresholds.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"

namespace stallmap::attribution {
namespace {

void withdraw_advice(record::Diagnosis& diagnosis) {
  diagnosis.remedies.clear();
  diagnosis.what_if.clear();
  diagnosis.details.erase("what_if_curves");
  diagnosis.gpu_bound.clear();
}

/// The cold run's stalls are then not the job's.
void judge_later_epochs(const std::string& rates, record::Diagnosis& diagnosis) {
  const record::Limit& limit = diagnosis.steady_state.value().limit;
  const bool healthy = limit.limiter == record::Resource::gpu && limit.hosts.empty();
  withdraw_advice(diagnosis);
  diagnosis.verdict = {
      .limit = limit,
      .also = {},
      .text = "Your job runs as later epochs do, with its data in memory. " +
              (healthy ? "It is then healthy."
                       : fmt::format("Its limit is then {}{}.", name_of(limit),
                                     limit.hosts.empty() ? "" : " on " + base::host_list(limit.hosts))),
      .detail = base::as_sentence(rates) + " The figures below are those of a first epoch, read from storage."};
  diagnosis.remedies.push_back(
      {.cost = "none",
       .text =
           "Buy no storage for this job. To measure the later epochs, use stallmap run --read-method cached."});
}

}  // namespace

void check_against_observed(const record::Attributes& settings, record::Diagnosis& diagnosis) {
  const double observed = record::number_of(settings, "observed_samples_per_s");
  const double excess = diagnosis.end_to_end / observed - 1;
  if (std::isnan(excess) || !diagnosis.verdict) return;

  const double later = diagnosis.steady_state ? diagnosis.steady_state->samples_per_s : NAN;
  const bool cold_fits = std::abs(excess) <= threshold::kReproduced;
  const bool later_fits = std::abs(later / observed - 1) <= threshold::kReproduced;
  const std::string rates = fmt::format(
      "it made {} samples/s{}, and you observed {}", base::format_number(diagnosis.end_to_end),
      !cold_fits && later > threshold::kFreeGain * diagnosis.end_to_end
          ? fmt::format(" with a cold cache and would make {} in later epochs", base::format_number(later))
          : "",
      base::format_number(observed));
  record::Finding finding{
      .kind = "reproduced",
      .text = "This run reproduces your job: " + rates + ".",
      .part = record::Part::measurement,
      .figures = {{"samples_per_s", cold_fits || !later_fits ? diagnosis.end_to_end : later},
                  {"observed_samples_per_s", observed}}};
  if (!cold_fits && later_fits) {
    judge_later_epochs("this run" + rates.substr(2), diagnosis);
  } else if (!cold_fits) {
    // What limits a job that is not the user's says nothing about theirs.
    withdraw_advice(diagnosis);
    diagnosis.steady_state.reset();
    const std::string text = fmt::format("This run does not reproduce your job: {}.", rates);
    diagnosis.verdict = {
        .limit = {},
        .also = {},
        .text = fmt::format(
            "No verdict: this run does not reproduce your job. It made {} samples/s, and you observed {}.",
            base::format_number(diagnosis.end_to_end), base::format_number(observed)),
        .advice = "Run the job itself under stallmap watch, or give this run settings that match it."};
    finding.kind = "not_reproduced";
    finding.severity = record::Severity::warn;
    finding.text =
        text + (excess > 0 ? " Your loader or your step may cost more than was assumed."
                           : " Your data may be cached, or your step or your loader cheaper than was assumed.");
  }
  diagnosis.findings.push_back(finding);
}

}  // namespace stallmap::attribution
