#include "workload/export.hpp"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "base/text.hpp"
#include "workload/options.hpp"

namespace stallmap::workload {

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

  YAML::Emitter yaml;
  yaml << YAML::Comment(
              "A workload of stallmap. To try it on the storage in DIR:\n"
              "  stallmap dataset --workload THIS.yaml --data DIR\n"
              "  srun stallmap run --workload THIS.yaml --data DIR")
       << YAML::BeginMap;
  for (const std::string& name : workload_option_names()) {
    if (const auto value = settings.text(name)) yaml << YAML::Key << name << YAML::Value << *value;
  }
  yaml << YAML::EndMap;
  return std::string(yaml.c_str()) + "\n";
}

}  // namespace stallmap::workload
