#include "base/text.hpp"
#include "output/json.hpp"

namespace stallmap::output {

namespace {

using record::Resource;

Json limit_of(const record::Limit& limit) {
  return {{"limiter", name_of(limit)}, {"hosts", host_names(limit.hosts)}, {"ranks", limit.ranks}};
}

Json shares_of(const record::TimeShare& share) {
  Json shares{{"busy", share.busy}};
  for (const Resource cause : record::causes(share.of_real_job)) shares[name_of(cause)] = share.stall[cause];
  if (share.of_real_job) shares["unseen"] = share.unseen;
  return shares;
}

Json verdict_of(const record::Verdict& verdict) {
  Json json = limit_of(verdict.limit);
  json["text"] = base::printable(verdict.text);
  json["detail"] = text_or_null(verdict.detail);
  json["property"] = text_or_null(verdict.property);
  json["also"] = Json::array();
  for (const record::Limit& other : verdict.also) json["also"].push_back(limit_of(other));
  return json;
}

}  // namespace

void add_rate_keys(Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  summary["gpu_rate_is_input"] = record::number_of(record.settings, "gpu_rate_is_input") == 1;
  for (const Resource resource : {Resource::storage, Resource::cpu, Resource::gpu, Resource::network}) {
    summary["samples_per_s"][stage_name(resource)] = diagnosis.alone[resource].samples_per_s;
  }
  summary["samples_per_s"]["end_to_end"] = diagnosis.end_to_end;
}

void add_verdict_keys(Json& summary, const record::RunRecord& record, const record::Diagnosis& diagnosis) {
  summary["verdict"] = diagnosis.verdict ? verdict_of(*diagnosis.verdict) : Json();
  add_rate_keys(summary, record, diagnosis);
  summary["fetch"] = {{"at_least", diagnosis.alone[Resource::storage].at_least},
                      {"method", text_or_null(diagnosis.read_method)},
                      {"cached_fraction", diagnosis.cached_fraction}};
  summary["gpu_bound"] = text_or_null(diagnosis.gpu_bound);
  summary["time_share"] = diagnosis.time_share ? shares_of(*diagnosis.time_share) : Json();
  summary["steady_state"] = diagnosis.steady_state ? limit_of(diagnosis.steady_state->limit) : Json();
  if (diagnosis.steady_state) summary["steady_state"]["samples_per_s"] = diagnosis.steady_state->samples_per_s;
  summary["remedies"] = Json::array();
  for (const record::Remedy& remedy : diagnosis.remedies)
    summary["remedies"].push_back({{"cost", remedy.cost},
                                   {"text", base::printable(remedy.text)},
                                   {"samples_per_s", remedy.samples_per_s},
                                   {"low", remedy.low},
                                   {"high", remedy.high},
                                   {"setting", text_or_null(remedy.setting)},
                                   {"value", text_or_null(remedy.value)}});
  summary["what_if"] = Json::array();
  for (const record::WhatIf& row : diagnosis.what_if) {
    summary["what_if"].push_back({{"resource", name_of(row.resource)},
                                  {"factor", row.factor},
                                  {"samples_per_s", row.samples_per_s},
                                  {"low", row.low},
                                  {"high", row.high},
                                  {"next_limiter", name_of(row.next_limiter)}});
  }
}

}  // namespace stallmap::output
