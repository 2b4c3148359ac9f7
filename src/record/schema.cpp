#include "record/schema.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "record/hdf5.hpp"
#include "record/trial_read.hpp"

namespace stallmap::record {
namespace {

constexpr const char* kFormat = "stallmap";

void write_probe(const Handle& probes, const ProbeRecord& probe) {
  const Handle group = add_group(probes, probe.name);
  Attributes attributes{{"status", probe.status}, {"reason", probe.reason}, {"backend", probe.backend}};
  attributes.insert(probe.parameters.begin(), probe.parameters.end());
  write_attributes(group, attributes);
  for (const auto& [name, table] : probe.tables) write_table(group, name, table);
}

ProbeRecord read_probe(const Handle& group, const std::string& name) {
  ProbeRecord probe;
  probe.name = name;
  probe.parameters = read_attributes(group);
  for (const auto& [key, field] :
       {std::pair("status", &probe.status), {"reason", &probe.reason}, {"backend", &probe.backend}}) {
    *field = text_of(probe.parameters, key);
    probe.parameters.erase(key);
  }
  for (const std::string& child : children_of(group)) {
    if (const auto table = find_group(group, child)) probe.tables[child] = read_table(*table);
  }
  return probe;
}

void check_version(const Attributes& root, const std::string& path) {
  const double version = number_of(root, "schema_version");
  if (text_of(root, "format") != kFormat || !(version >= 1)) {
    throw base::UsageError(fmt::format("{} is an HDF5 file, but not one that stallmap wrote", path));
  }
  if (version > kSchemaVersion) {
    throw base::UsageError(
        fmt::format("{} has schema version {}, and this stallmap reads up to {}; use stallmap {} or later",
                    path, version, kSchemaVersion, text_of(root, "tool_version")));
  }
}

constexpr std::size_t kValuesInAnyFile = 2'000'000;
constexpr std::size_t kValuesPerByte = 4;

/// A line break in a name could pass for a line of stallmap's own.
void keep_names_on_one_line(Table& table) {
  for (Column& column : table.columns) {
    auto* texts = std::get_if<std::vector<std::string>>(&column.values);
    if (texts == nullptr ||
        !std::set<std::string_view>{"host", "source", "target", "leaf", "nic", "device", "gpu_name"}.contains(
            column.name))
      continue;
    for (std::string& text : *texts) {
      if (text.find('\n') != std::string::npos) boost::replace_all(text, "\n", "\\x0a");
    }
  }
}

RunRecord read_record(const Handle& file, const std::string& path) {
  const Attributes root = read_attributes(file);
  check_version(root, path);
  RunRecord record;
  record.status = text_of(root, "status");
  record.error = text_of(root, "error");
  record.tool_version = text_of(root, "tool_version");
  record.started = text_of(root, "started");
  record.command = text_of(root, "command");
  record.command_line = text_of(root, "command_line");
  record.elapsed_seconds = number_of(root, "elapsed_seconds");
  if (const auto group = find_group(file, "settings")) record.settings = read_attributes(*group);
  if (const auto group = find_group(file, "environment")) record.environment = read_attributes(*group);
  if (const auto group = find_group(file, "nodes")) record.nodes = read_table(*group);
  if (const auto group = find_group(file, "ranks")) record.ranks = read_table(*group);
  if (const auto group = find_group(file, "ports")) record.ports = read_table(*group);
  if (const auto probes = find_group(file, "probes")) {
    for (const std::string& name : children_of(*probes)) {
      if (const auto group = find_group(*probes, name)) record.probes.push_back(read_probe(*group, name));
    }
  }
  for (Table* table : {&record.nodes, &record.ranks, &record.ports}) keep_names_on_one_line(*table);
  for (ProbeRecord& probe : record.probes) {
    for (auto& entry : probe.tables) keep_names_on_one_line(entry.second);
  }
  return record;
}

void check_is_hdf5(const std::string& path) {
  const base::FileDescriptor file(path, O_RDONLY | O_NONBLOCK);
  if (!file.valid())
    throw base::UsageError(fmt::format("cannot read {}: {}", path, base::errno_text(file.error())));
  struct stat status {};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    throw base::UsageError(fmt::format("{} is not a file; give the .h5 file that a run wrote", path));
  }
  if (base::read_start(path, 4) != "\x89HDF") {
    throw base::UsageError(fmt::format("{} is {}; give the .h5 file that a run wrote", path,
                                       status.st_size == 0 ? "empty" : "not an HDF5 file"));
  }
}

}  // namespace

std::string encode(const RunRecord& record, const Diagnosis* diagnosis) {
  const std::lock_guard lock(hdf5_mutex());
  const Handle file = create_in_memory();
  write_attributes(file, {{"format", kFormat},
                          {"schema_version", kSchemaVersion},
                          {"status", record.status},
                          {"error", record.error},
                          {"tool_version", record.tool_version},
                          {"started", record.started},
                          {"command", record.command},
                          {"command_line", record.command_line},
                          {"elapsed_seconds", record.elapsed_seconds}});
  write_attributes(add_group(file, "settings"), record.settings);
  write_attributes(add_group(file, "environment"), record.environment);
  write_table(file, "nodes", record.nodes);
  write_table(file, "ranks", record.ranks);
  write_table(file, "ports", record.ports);
  {
    const Handle probes = add_group(file, "probes");
    for (const ProbeRecord& probe : record.probes) write_probe(probes, probe);
  }
  if (diagnosis != nullptr) write_diagnosis(add_group(file, "diagnosis"), *diagnosis);
  return bytes_of(file);
}

RunRecord decode(std::string bytes) {
  return read_record(open_image(std::move(bytes)), "the record");
}

RunRecord load(const std::string& path) {
  check_is_hdf5(path);
  try {
    const base::Bytes size = std::filesystem::file_size(path);
    if (std::optional<RunRecord> record = trial_read(path)) return std::move(*record);
    const Handle file = open_read_only(path);
    check_version(read_attributes(file), path);
    if (const std::size_t values = count_values(file); values > kValuesInAnyFile + kValuesPerByte * size)
      throw base::UsageError(
          fmt::format("{} is damaged, or compressed too far to be read safely: it would unpack to {} values. "
                      "If it is sound, unpack it with h5repack -f NONE",
                      path, base::format_number(static_cast<double>(values))));
    if (!find_group(file, "nodes")) throw std::runtime_error("it has no table /nodes");
    return read_record(file, path);
  } catch (const base::Error&) {
    throw;
  } catch (const std::runtime_error& error) {
    // Within its first bytes, HDF5 cannot yet tell how long a file should be.
    const bool cut_off = base::read_start(path, 128).value_or("").size() < 128 ||
                         std::string_view(error.what()).find("truncated") != std::string_view::npos;
    throw base::UsageError(cut_off ? fmt::format("{} is cut off; copy it again", path)
                                   : fmt::format("{} is damaged: {}", path, error.what()));
  }
}

}  // namespace stallmap::record
