#include <algorithm>
#include <set>

#include "attribution/evidence.hpp"
#include "base/collective.hpp"
#include "base/host_pairs.hpp"
#include "collectives/links/links.hpp"
#include "import/flight_recorder.hpp"
#include "import/import.hpp"
#include "import/judge.hpp"
#include "import/readers.hpp"
#include "import/traces/traces.hpp"
#include "options/text_file.hpp"
#include "record/inventory_rows.hpp"
#include "session/results_output.hpp"
#include "session/summary_output.hpp"
#include "watch/watch.hpp"

namespace stallmap::import {
namespace {

using Tables = decltype(record::ProbeRecord::tables);

Tables read_log(const std::string& text, const std::string& path, const options::Settings& settings,
                record::RunRecord& record, std::set<std::string>& hosts) {
  NcclTestsLog log = parse_nccl_tests_log(text, path);
  for (ImportedTestRow& test : log.tests) {
    if (const auto given = settings.parsed(
            "collective", [](const std::string& name) { return name_of(base::collective_named(name)); }))
      test.collective = *given;
    test.ranks = settings.integer("ranks", 1, 10'000'000).value_or(test.ranks);
  }
  for (const record::FactRow& fact : log.facts) {
    if (!fact.host.empty()) hosts.insert(fact.host);
  }
  record.settings.insert({{"device", "cuda"}, {"broken_rows", log.broken_rows}});
  return {{"tests", record::to_table(log.tests)},
          {"rows", record::to_table(log.rows)},
          {"facts", record::to_table(log.facts)}};
}

std::int64_t unequal_repeats(const std::vector<PairRate>& pairs) {
  base::HostPairs numbers;
  std::vector<double> first;
  std::int64_t count = 0;
  for (const PairRate& pair : pairs) {
    const std::size_t number = numbers.number(pair.source, pair.target);
    if (number == first.size()) first.push_back(pair.bytes_per_s);
    const auto [least, most] = std::minmax(first.at(number), pair.bytes_per_s);
    count += least < (1 - links::Rules().path_loss) * most ? 1 : 0;
  }
  return count;
}

Tables read_pairs(const std::string& text, const std::string& path, record::RunRecord& record,
                  std::set<std::string>& hosts) {
  std::vector<PairRate> pairs = parse_pair_table(text, path);
  std::vector<UnratedRow> unrated;
  for (const PairRate& pair : pairs) {
    hosts.insert({pair.source, pair.target});
    if (std::isnan(pair.bytes_per_s))
      unrated.push_back({.nic = pair.nic, .source = pair.source, .target = pair.target});
  }
  std::erase_if(pairs, [](const PairRate& pair) { return std::isnan(pair.bytes_per_s); });
  const bool by_nic = std::ranges::any_of(pairs, [](const PairRate& pair) { return !pair.nic.empty(); });
  if (!by_nic) record.settings["unequal_repeats"] = unequal_repeats(pairs);
  base::HostPairs listed;
  for (const PairRate& pair : pairs) listed.number(pair.source, pair.target);
  const auto two_way = std::ranges::count_if(
      pairs, [&](const PairRate& pair) { return listed.contains(pair.target, pair.source); });
  const bool mirrored = 2 * two_way < std::ssize(pairs);
  // Each is stored as what one second would carry. Nothing can be retested, so each counts as taken alone.
  std::vector<links::TransferRow> rows;
  std::vector<PairNicRow> nics;
  for (const PairRate& pair : pairs) {
    links::TransferRow row{.source = pair.source,
                           .target = pair.target,
                           .alone = 1,
                           .bytes = std::llround(std::min(pair.bytes_per_s, 1e18)),
                           .least_seconds = 1,
                           .median_seconds = 1,
                           .most_seconds = 1};
    rows.push_back(row);
    std::swap(row.source, row.target);
    if (mirrored && !listed.contains(row.source, row.target)) rows.push_back(row);
    if (by_nic) nics.resize(rows.size(), {.nic = pair.nic});
  }
  record.settings["mirrored"] = std::int64_t{mirrored ? 1 : 0};
  return {{"transfers", record::to_table(rows)},
          {"nics", record::to_table(nics)},
          {"unrated", record::to_table(unrated)}};
}

record::RunRecord read_text(const std::string& path, bool pairs, const options::Settings& settings) {
  const std::string text = options::read_text_file(path, pairs ? "table" : "log", 256 * base::kMiB);
  record::RunRecord record;
  std::set<std::string> hosts;
  Tables tables = pairs ? read_pairs(text, path, record, hosts) : read_log(text, path, settings, record, hosts);
  record.probes.push_back({kImportedProbe, record::probe_status::kPassed, "", "", {}, std::move(tables)});
  std::vector<record::NodeRow> nodes;
  for (const std::string& host : hosts) nodes.emplace_back().host = host;
  record.nodes = record::to_table(nodes);
  return record;
}

base::ExitStatus import_file(const session::Features& features, const options::Settings& settings) {
  const std::vector<std::string> kinds{"nccl-tests", "pairs", "flight-recorder", "trace"};
  const std::string& kind = kinds.at(settings.choice("KIND", kinds).value());
  const std::string path = settings.text("FILE").value();
  record::RunRecord record = kind == "flight-recorder" ? read_dumps(path, settings)
                             : kind == "trace"         ? read_traces(path, settings)
                                                       : read_text(path, kind == "pairs", settings);
  record.settings.insert({{"kind", kind}, {"file", path}});
  return session::exit_status(session::conclude_offline(features, settings, std::move(record), "import", true));
}

}  // namespace

session::Feature feature() {
  const std::vector<options::Option> options{
      {"output", "FILE.h5", "Write the results to this HDF5 file. Default: a new name with the date."},
      {"collective", "OP", "For nccl-tests: name the collective, if the log does not show it."},
      {"ranks", "N",
       "For nccl-tests and flight-recorder: give the number of ranks, if the files do not show it."},
      {"hosts", "LIST",
       "For trace and flight-recorder: give the job's hosts as a Slurm host list. Each gets the same number of "
       "consecutive ranks. Default: what the files or their names show."},
      {"batch-size", "N",
       "For trace: give the samples that one rank trains on in a step. Default: the size of the first layer's "
       "input, if shapes were recorded."}};
  return {
      .command =
          {.name = "import",
           .summary =
               "Judge the output of another tool: PyTorch's traces or hang dumps, nccl-tests, or pair rates",
           .operands = {"KIND", "FILE"},
           .examples = {"stallmap import trace profiles/",
                        "stallmap import flight-recorder dumps/ --hosts 'gpu[01-04]'",
                        "stallmap import nccl-tests acceptance.log --output baseline.h5",
                        "stallmap import pairs osu_bw.csv"},
           .groups = {{"Options", options}, {"Summary options", session::summary_options()}},
           .notes =
               {"KIND says what FILE is. trace is a trace of PyTorch's profiler, or a folder of them.",
                "flight-recorder is a folder of PyTorch's dumps of a hang. nccl-tests is a log of nccl-tests.",
                "pairs is a table of rates between pairs of nodes."}},
      .offline = import_file,
      .judge = diagnose_import,
      .evidence =
          [](const record::RunRecord& record) {
            return is_of_traces(record) ? watch::feature().evidence(record) : std::nullopt;
          },
      .printer = {import_text, add_import_keys},
      .add_figures = add_figures,
      .add_reference = add_reference};
}

}  // namespace stallmap::import
