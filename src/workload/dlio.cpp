#include "workload/dlio.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <cmath>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "options/text_file.hpp"
#include "options/yaml.hpp"

namespace stallmap::workload {
namespace {

using Keys = std::initializer_list<const char*>;

/// The file's values under dotted keys. It remembers which were asked for.
class Values {
 public:
  Values(const YAML::Node& root, std::string path) : path_(std::move(path)) { add(root, "", 0); }

  /// Under the first of the keys that is there.
  std::optional<options::Setting> text(Keys keys) {
    for (const char* key : keys) {
      if (const auto found = values_.find(key); found != values_.end()) return used_.insert(key), found->second;
    }
    return std::nullopt;
  }

  /// Nothing also for 0 and less, by which DLIO means "none".
  std::optional<double> number(Keys keys) {
    const auto found = text(keys);
    if (!found) return std::nullopt;
    std::string digits = found->value;
    std::erase(digits, '_');
    const double value = options::number_in(digits).value_or(NAN);
    if (!(std::abs(value) < 1e18))
      throw base::UsageError(fmt::format("{}: '{}' is not a number", found->origin, found->value));
    origin = found->origin;
    return value > 0 ? std::optional(value) : std::nullopt;
  }

  std::vector<double> list(const char* key) {
    used_.insert(key);
    std::vector<double> items;
    while (values_.contains(fmt::format("{}[{}]", key, items.size())))
      items.push_back(number({fmt::format("{}[{}]", key, items.size()).c_str()}).value_or(0));
    return items;
  }

  /// Of a list, under any of the keys.
  double sum(Keys keys) {
    double total = 0;
    for (const char* key : keys) {
      for (const double item : list(key)) total += item;
    }
    return total;
  }

  bool flag(const char* key, bool otherwise) {
    options::Settings one;
    if (const auto found = text({key})) one.add({*found});
    return one.flag(key).value_or(otherwise);
  }

  [[nodiscard]] std::vector<std::string> unused() const {
    std::vector<std::string> keys;
    for (const auto& [key, written] : written_) {
      if (!used_.contains(key)) keys.push_back(written);
    }
    return keys;
  }

  std::string origin;  ///< of the last number

 private:
  void add(const YAML::Node& map, const std::string& prefix, int depth) {
    for (const auto& entry : map) {
      const std::string written = prefix + entry.first.Scalar().substr(0, 100);
      const std::string where = fmt::format("{}, line {}: {}", path_, entry.first.Mark().line + 1, written);
      // Aliases can multiply a small file's entries.
      if (++visited_ > 10'000 || depth > 8)
        throw base::UsageError(where + " is beyond the limit of 10,000 keys, 8 deep");
      if (entry.second.IsMap()) {
        add(entry.second, entry.first.Scalar() == "<<" ? prefix : written + ".", depth + 1);
        continue;
      }
      std::string key = base::lower_case(written);
      std::replace(key.begin(), key.end(), '-', '_');
      if (key.starts_with("data_reader.")) key.erase(0, 5);
      if (!written_.emplace(key, written).second) throw base::UsageError(where + " is set twice; remove one");
      for (std::size_t item = 0;
           entry.second.IsSequence() && item < entry.second.size() && ++visited_ <= 10'000; ++item)
        values_[fmt::format("{}[{}]", key, item)] = {key, entry.second[item].Scalar(), where};
      if (entry.second.IsScalar()) values_[key] = {key, entry.second.Scalar(), where};
    }
  }

  std::string path_;
  std::map<std::string, options::Setting> values_;
  std::map<std::string, std::string> written_;
  std::set<std::string> used_;
  int visited_ = 0;
};

class Importer {
 public:
  Importer(const YAML::Node& root, const std::string& path) : file_(root, path), path_(path) {}

  ImportedWorkload run() {
    file_.text({"model", "model.name"});
    const bool checkpoints = file_.flag("workflow.checkpoint", false);
    const bool only_checkpoints = !file_.flag("workflow.train", true) && checkpoints;
    data();
    steps(only_checkpoints);
    if (checkpoints) checkpoint(only_checkpoints);
    assume("gradient-size", "4", "no gradient, since DLIO only waits at a barrier");
    if (const auto least = file_.number({"metric.au"})) set("least-utilisation", fmt::format("{}", *least));
    result_.ignored = file_.unused();
    return std::move(result_);
  }

 private:
  void set(const char* option, const std::string& value) {
    result_.settings.push_back({option, value, file_.origin});
  }
  void assume(const char* option, const std::string& value, const std::string& what) {
    result_.settings.push_back({option, value, path_});
    result_.assumed[option] = what;
  }
  /// Whether the file has it.
  bool whole(const char* option, Keys keys) {
    const auto value = file_.number(keys);
    if (value) set(option, fmt::format("{:.0f}", std::max(*value, 1.0)));
    return value.has_value();
  }
  /// Whether the file gives a sample as an array's shape, which DLIO then prefers to a length.
  bool sample_from_shape() {
    const std::vector<double> sides = file_.list("dataset.record_dims");
    if (sides.empty()) return false;
    const auto type = file_.text({"dataset.record_element_type"});
    const std::string name = type ? type->value : "uint8";
    const auto bits =
        options::number_in(std::string_view(name).substr(name.find_last_not_of("0123456789") + 1));
    if (type && !(bits >= 8))
      throw base::UsageError(fmt::format("{}: write '{}' with its bits, as in float32", type->origin, name));
    double bytes = bits.value_or(8) / 8;
    for (const double side : sides) bytes *= side;
    set("sample-size", fmt::format("{:.0f}", bytes));
    return true;
  }
  void whole_or(const char* option, Keys keys, const char* dlio_default) {
    if (!whole(option, keys)) assume(option, dlio_default, fmt::format("{}, DLIO's default", dlio_default));
  }

  /// A number, or the mean of a distribution.
  std::optional<std::string> time(const std::string& key, const char* option) {
    const auto part = [&](const char* name) { return file_.number({(key + "." + name).c_str()}); };
    std::optional<double> seconds = file_.number({key.c_str()});
    if (!seconds) {
      const auto most = part("max");
      const auto scale = part("scale");
      seconds = most    ? (*most + part("min").value_or(0)) / 2
                : scale ? *scale * part("shape").value_or(1)
                        : file_.number({(key + ".mean").c_str(), (key + ".lam").c_str()});
      if (seconds) result_.assumed[option] = "always the mean of its distribution";
    }
    return seconds ? std::optional(fmt::format("{:.3f}us", *seconds * 1e6)) : std::nullopt;
  }

  bool in_bucket() {
    return base::lower_case(file_.text({"storage.storage_type"}).value_or(options::Setting{}).value) == "s3";
  }
  std::string below_root(const std::string& folder) {
    std::string root = file_.text({"storage.storage_root"}).value_or(options::Setting{}).value;
    if (in_bucket() && root.find("://") == std::string::npos) root.insert(0, "s3://");
    const bool whole = folder.find("://") != std::string::npos || (folder.starts_with('/') && !in_bucket());
    if (whole || root.empty()) return base::without_login(folder);
    return base::without_login(root + (root.ends_with('/') || folder.starts_with('/') ? "" : "/") + folder);
  }

  /// Empty if there is none. DLIO's csv and synthetic samples are not parsed.
  static std::string own_format(const std::string& format) {
    if (format == "mmap_indexed_binary" || format == "indexed_binary") return "tokens";
    return std::set<std::string>{"tfrecord", "npz", "npy", "hdf5", "parquet"}.contains(format) ? format : "";
  }

  void data() {
    if (auto folder = file_.text({"dataset.data_folder"})) {
      result_.settings.push_back({"data", below_root(folder->value), folder->origin});
    }
    if (file_.text({"storage.storage_options.endpoint_url"}))
      result_.assumed["data"] =
          "in the store that AWS_ENDPOINT_URL names, since keys go to no address from a workload file";
    whole_or("files", {"dataset.num_files_train"}, "8");
    whole_or("samples-per-file", {"dataset.num_samples_per_file"}, "1");
    if (!sample_from_shape())
      whole_or("sample-size", {"dataset.record_length_bytes", "dataset.record_length"}, "65536");
    whole("sample-size-stdev", {"dataset.record_length_bytes_stdev", "dataset.record_length_stdev"});
    whole("tensor-size", {"dataset.record_length_bytes_resize", "dataset.record_length_resize"});

    const auto given = file_.text({"dataset.format"});
    const std::string format = given ? base::lower_case(given->value) : "tfrecord";
    const bool pictures = format == "jpeg" || format == "png";
    if (!given) {
      assume("format", format, "tfrecord, DLIO's default");
    } else if (pictures) {
      result_.settings.push_back({"format", "files", given->origin});
    } else if (const std::string own = own_format(format); !own.empty()) {
      result_.settings.push_back({"format", own, given->origin});
    } else {
      assume("format", "files", fmt::format("{} files are read whole as plain bytes, and not parsed", format));
    }
    if (const auto cost = time("reader.preprocess_time", "prep")) {
      set("prep", "cost:" + *cost);
    } else {
      assume("prep", pictures ? "image" : "none",
             pictures ? "image, since the samples are pictures" : "none, since the file has no prep cost");
    }
  }

  void steps(bool only_checkpoints) {
    whole_or("batch-size", {"reader.batch_size", "dataset.batch_size"}, "1");
    whole_or("read-threads", {"reader.read_threads"}, "1");
    whole("prep-threads", {"reader.computation_threads"});
    whole("prefetch", {"reader.prefetch_size"});
    if (const auto step = time(
            only_checkpoints ? "checkpoint.time_between_checkpoints" : "train.computation_time", "step-time")) {
      set("step-time", *step);
    } else {
      assume("step-time", "100ms", "100ms, since the file has no computation_time");
    }
  }

  /// Weights and the optimiser's three copies, of a model built like Llama.
  std::optional<double> transformer_bytes() {
    const auto hidden = file_.number({"model.transformer.hidden_size"});
    const auto layers = file_.number({"model.num_layers"});
    if (!hidden || !layers) return std::nullopt;
    const double heads = file_.number({"model.transformer.num_attention_heads"}).value_or(1);
    const double shared = file_.number({"model.transformer.num_kv_heads"}).value_or(heads) / heads;
    const double layer = *hidden * (2 * *hidden * (1 + shared) +
                                    3 * file_.number({"model.transformer.ffn_hidden_size"}).value_or(0) + 2);
    const double parameters =
        *layers * layer + *hidden * (2 * file_.number({"model.transformer.vocab_size"}).value_or(0) + 1);
    const auto width = [&](const char* key, double otherwise) {
      const auto type = file_.text({key});
      return !type                         ? otherwise
             : type->value.ends_with("64") ? 8
             : type->value.ends_with("32") ? 4
             : type->value.ends_with("16") ? 2
                                           : 1;
    };
    return parameters * (width("model.model_datatype", 2) + 3 * width("model.optimizer_datatype", 4));
  }

  void checkpoint(bool alone) {
    const double layer = file_.sum({"model.layer_parameters", "checkpoint.layer_parameters"});
    const double tensors =
        file_.sum({"model.optimization_groups", "checkpoint.optimization_groups"}) +
        (layer > 0 ? layer * file_.number({"model.num_layers", "checkpoint.num_layers"}).value_or(1) : 0);
    if (const auto bytes = tensors > 0 ? tensors : transformer_bytes()) {
      assume(
          "checkpoint-size", fmt::format("{:.0f}", *bytes),
          base::format_size(*bytes) + (tensors > 0 ? ", as the listed tensors have in one copy, at a byte each"
                                                   : ", from the transformer's shape"));
      assume("checkpoint-by", "all", "all ranks write equal parts");
    } else {
      whole_or("checkpoint-size", {"model.model_size_bytes", "model.model_size", "checkpoint.model_size"},
               "10240");
      result_.settings.push_back(
          {"checkpoint-by",
           file_.text({"checkpoint.type"}).value_or(options::Setting{}).value == "all_ranks" ? "each" : "first",
           path_});
    }
    if (const auto folder = file_.text({"checkpoint.checkpoint_folder"}))
      result_.settings.push_back({"checkpoint-dir",
                                  in_bucket() ? below_root(folder->value) : base::without_login(folder->value),
                                  folder->origin});
    if (alone) return set("checkpoint-every", "1");
    if (whole("checkpoint-every", {"checkpoint.steps_between_checkpoints"})) return;
    if (const auto epochs = file_.number({"checkpoint.epochs_between_checkpoints"}))
      return set("checkpoint-every", fmt::format("{:.0f}epochs", *epochs));
    assume("checkpoint-every", "1epochs", "each epoch, DLIO's default");
  }

  Values file_;
  std::string path_;
  ImportedWorkload result_;
};

bool is_dlio(const YAML::Node& root) {
  constexpr std::array kSections{"dataset", "reader", "data_reader", "workflow",
                                 "train",   "model",  "checkpoint"};
  return root.IsMap() && std::any_of(root.begin(), root.end(), [&](const auto& entry) {
           return entry.second.IsMap() && std::find(kSections.begin(), kSections.end(),
                                                    base::lower_case(entry.first.Scalar())) != kSections.end();
         });
}

}  // namespace

std::optional<ImportedWorkload> parse_dlio(const std::string& text, const std::string& path) {
  for (const YAML::Node& root : options::load_yaml(text, path)) {
    if (is_dlio(root)) return Importer(root, path).run();
    // Hydra saves a run's settings one level down.
    if (root.IsMap() && root["workload"] && is_dlio(root["workload"]))
      return Importer(root["workload"], path).run();
  }
  return std::nullopt;
}

}  // namespace stallmap::workload
