#include "workload/export.hpp"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "base/text.hpp"
#include "workload/judge.hpp"
#include "workload/options.hpp"

namespace stallmap::workload {

namespace {

/// A comment, so that earlier releases still read the file.
constexpr std::string_view kMark = "# assumed: ";

/// The file names no folder, so what was assumed for one goes to the key that stands for it.
std::map<std::string, std::string> assumed_keys(const record::Attributes& stored) {
  std::map<std::string, std::string> assumed = assumed_values(stored);
  if (assumed.contains("data")) assumed["files"] = "the default, since the job's data folder was not seen";
  if (assumed.contains("checkpoint-dir")) assumed["checkpoint-pause"] = assumed.at("checkpoint-dir");
  return assumed;
}

}  // namespace

std::map<std::string, std::string> marked_as_assumed(const std::string& yaml) {
  std::map<std::string, std::string> assumed;
  for (const std::string& line : base::split(yaml, '\n')) {
    const std::size_t mark = line.find(kMark);
    if (mark != std::string::npos && line.find(':') < mark && line.find('#') == mark)
      assumed[std::string(base::trim(line.substr(0, line.find(':'))))] =
          base::trim(line.substr(mark + kMark.size()));
  }
  return assumed;
}

std::string workload_yaml(const options::Settings& resolved, const record::Attributes& stored) {
  options::Settings settings = resolved;
  for (const char* folder : {"data", "checkpoint-dir"}) settings.remove(folder);
  if (settings.has("workers")) settings.remove("read-threads");
  if (settings.has("collectives")) settings.remove("gradient-size");
  // They are derived anew, for the ranks that the next job has.
  for (const char* name : {"collectives", "bubble"}) {
    if (settings.has(name) && settings.all().at(name).origin == "--parameters") settings.remove(name);
  }
  const auto found = [&](const char* option, const char* name) {
    if (stored.contains(name))
      settings.add({{option, fmt::format("{:.0f}", record::number_of(stored, name)), ""}});
  };
  found("files", "files");
  found("samples-per-file", "samples_per_file");
  if (!stored.contains("reads_per_sample"))
    found("sample-size", stored.contains("unpacked_sample_bytes") ? "unpacked_sample_bytes" : "sample_bytes");
  for (const char* name : {"format", "prep"}) {
    if (stored.contains(name)) settings.add({{name, record::text_of(stored, name), ""}});
  }
  if (const std::string prep = settings.text("prep").value_or(""); prep.starts_with("python:"))
    settings.add({{"prep", "python:" + prep.substr(std::max(prep.rfind('/') + 1, prep.find(':') + 1)), ""}});

  const std::map<std::string, std::string> assumed = assumed_keys(stored);
  YAML::Emitter yaml;
  yaml << YAML::Comment(
              "A workload of stallmap. To try it on the storage in DIR:\n"
              "  stallmap dataset --workload THIS.yaml --data DIR\n"
              "  srun stallmap run --workload THIS.yaml --data DIR")
       << YAML::BeginMap;
  for (const std::string& name : workload_option_names()) {
    const auto value = settings.text(name);
    if (!value) continue;
    yaml << YAML::Key << name << YAML::Value << *value;
    if (assumed.contains(name)) yaml << YAML::Comment(std::string(kMark.substr(2)) + assumed.at(name));
  }
  yaml << YAML::EndMap;
  return std::string(yaml.c_str()) + "\n";
}

}  // namespace stallmap::workload
