#include "workload/dlio.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "options/text_file.hpp"
#include "support/errors.hpp"

namespace stallmap::workload {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Key;

std::vector<std::string> options_of(const std::string& yaml) {
  std::vector<std::string> options;
  const ImportedWorkload workload = parse_dlio(yaml, "w.yaml").value();
  options.reserve(workload.settings.size());
  for (const options::Setting& setting : workload.settings)
    options.push_back(setting.name + "=" + setting.value);
  return options;
}

TEST(Dlio, BothSchemasGiveTheSameOptions) {
  const std::string common = "workflow: {checkpoint: True}\ntrain: {computation_time: 0.25}\n";
  const auto older =
      options_of(common +
                 "model: toy\ndataset: {record-length: 99.7, batch_size: 6}\ndata_reader: {read_threads: "
                 "3}\ncheckpoint: {model_size: 5000, steps_between_checkpoints: 7}");
  EXPECT_EQ(
      older,
      options_of(common +
                 "model: {name: toy, model_size_bytes: 5_000}\ndataset: {record_length_bytes: 99.7}\nreader: "
                 "{read_threads: 3, batch_size: 6}\ncheckpoint: {steps_between_checkpoints: 7}"));
  EXPECT_THAT(older,
              IsSupersetOf({"sample-size=100", "batch-size=6", "read-threads=3", "step-time=250000.000us",
                            "checkpoint-size=5000", "checkpoint-every=7", "checkpoint-by=first"}));
}

TEST(Dlio, ListsWhatItIgnoredAndAssumed) {
  const auto workload =
      parse_dlio("dataset: {format: npz, typo: 1}\nstorage: {storage_options: {secret_access_key: hush}}",
                 "w.yaml")
          .value();
  EXPECT_THAT(workload.ignored, ElementsAre("dataset.typo", "storage.storage_options.secret_access_key"));
  EXPECT_THAT(workload.assumed,
              IsSupersetOf({Key("step-time"), Key("gradient-size"), Key("prep"), Key("batch-size")}));
  EXPECT_THAT(options_of("dataset: {data_folder: 's3://me:hush@bucket/a?key=hush'}"),
              Contains("data=s3://bucket/a"));
}

TEST(Dlio, ATimeCanBeADistribution) {
  for (const char* time : {"{mean: 0.2, stdev: 0.1}", "{type: uniform, min: 0.1, max: 0.3}",
                           "{type: gamma, shape: 2, scale: 0.1}"})
    EXPECT_THAT(options_of(fmt::format("workload:\n  train: {{computation_time: {}}}", time)),
                Contains("step-time=200000.000us"));
}

TEST(Dlio, ATransformersCheckpointHasItsKnownSize) {
  // Llama 3 8B has 8,030,261,248 parameters.
  EXPECT_THAT(options_of("workflow: {train: False, checkpoint: True}\ncheckpoint: {time_between_checkpoints: "
                         "5}\nmodel: {num_layers: 32, transformer: "
                         "{vocab_size: 128256, hidden_size: 4096, ffn_hidden_size: 14336, num_attention_heads: "
                         "32, num_kv_heads: 8}}"),
              IsSupersetOf({"checkpoint-size=112423657472", "checkpoint-every=1", "step-time=5000000.000us"}));
}

TEST(Dlio, ListedTensorsMakeTheCheckpoint) {
  EXPECT_THAT(options_of("workflow: {checkpoint: True}\ncheckpoint: {model_size: 3, num_layers: 40, "
                         "layer_parameters: [100, 200], optimization_groups: [7000]}"),
              Contains("checkpoint-size=19000"));
}

TEST(Dlio, BadFilesNameTheLine) {
  const auto error = [](const std::string& yaml) {
    return test::usage_error([&] { return parse_dlio(yaml, "w.yaml"); });
  };
  EXPECT_EQ(error("reader:\n  batch_size: many"), "w.yaml, line 2: reader.batch_size: 'many' is not a number");
  EXPECT_THAT(error("reader:\n  batch_size: 1\n  batch_size: 2"),
              HasSubstr("line 3: reader.batch_size is set twice"));
  std::string bomb = "dataset: &a0 {x: 1}\n";
  for (int level = 1; level < 30; ++level)
    bomb += fmt::format("k{0}: &a{0} {{a: *a{1}, b: *a{1}, c: *a{1}, d: *a{1}}}\n", level, level - 1);
  EXPECT_THAT(error(bomb), HasSubstr("limit"));
  EXPECT_FALSE(parse_dlio("batch-size: 4", "w.yaml"));
}

TEST(Dlio, PublishedWorkloadsYieldTheirValues) {
  const auto folder = base::environment_variable("STALLMAP_SAMPLES");
  if (!folder) GTEST_SKIP() << "set STALLMAP_SAMPLES to the folder that holds dlio/";
  const std::map<std::string, std::string> option{
      {"num_files_train", "files"},     {"num_samples_per_file", "samples-per-file"},
      {"batch_size", "batch-size"},     {"read_threads", "read-threads"},
      {"record_length", "sample-size"}, {"record_length_bytes", "sample-size"}};
  int checked = 0;
  for (const std::string& line :
       base::split(options::read_text_file(*folder + "/SOURCES.tsv", "index"), '\n')) {
    if (!line.starts_with("dlio/")) continue;
    const std::vector<std::string> cells = base::split(line, '\t');
    const auto found = options_of(options::read_text_file(*folder + "/" + cells.front(), "sample"));
    for (const std::string& word : base::split(cells.back(), ' ')) {
      const std::vector<std::string> pair = base::split(word, '=');
      if (!option.contains(pair.front())) continue;
      EXPECT_THAT(found, Contains(option.at(pair[0]) + "=" + pair[1].substr(0, pair[1].find('.'))))
          << cells.front();
      ++checked;
    }
  }
  EXPECT_GT(checked, 50);
}

}  // namespace

}  // namespace stallmap::workload
