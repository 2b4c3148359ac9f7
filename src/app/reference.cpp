#include "app/program.hpp"
#include "base/text.hpp"
#include "site/site.hpp"

namespace stallmap::app {
namespace {

record::Reference reference_of(const session::Feature& feature) {
  record::Reference reference;
  if (feature.judge != nullptr && feature.command.find("output") != nullptr)
    record::add_file_reference(reference);
  if (feature.make_job != nullptr) {
    site::add_topology_reference(reference);
    reference.add_kinds({{"output_unusable", "warn",
                          "From a dry run: the real run would be refused, because the results file exists or "
                          "cannot be written.",
                          "Give another `--output`, or `--replace`."}});
  }
  if (feature.add_reference != nullptr) feature.add_reference(reference);
  return reference;
}

}  // namespace

std::string reference_lines() {
  std::string text;
  const auto add = [&](const std::vector<std::string>& cells) { text += base::join(cells, "\t") + "\n"; };
  for (const session::Feature& feature : features().all()) {
    const options::Command& command = feature.command;
    add({"command", command.name, command.summary, command.usage(), base::join(command.notes, " ")});
    for (const std::string& example : command.examples) add({"example", example});
    for (const options::OptionGroup& group : command.groups) {
      add({"group", group.title});
      for (const options::Option& option : group.options)
        add({"option", option.name, option.letter != 0 ? std::string{option.letter} : "", option.value,
             option.help});
    }
    const record::Reference reference = reference_of(feature);
    for (const auto& [path, table] : reference.tables) {
      add({"table", path, table.description});
      for (const record::Column& column : table.columns)
        add({"column", column.name, column.units, column.description});
    }
    for (const record::FindingKind& kind : reference.kinds)
      add({"finding", kind.kind, kind.severities, kind.meaning, kind.advice});
  }
  return text;
}

}  // namespace stallmap::app
