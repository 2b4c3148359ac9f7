#include "session/job_settings.hpp"

#include <ctime>

#include <fmt/format.h>

#include "base/text.hpp"
#include "options/command_line.hpp"
#include "options/settings_file.hpp"
#include "options/text_file.hpp"
#include "record/packing.hpp"
#include "session/sampling.hpp"
#include "session/summary_output.hpp"

namespace stallmap::session {

namespace {

void require_alike(world::World& world, const options::Command& command, const options::Settings& settings) {
  const auto require = [&](const std::string& what, const std::string& own, std::string_view roots) {
    if (own != roots)
      throw base::UsageError(fmt::format("{} differs from rank 0's; give every rank the same", what));
  };
  std::vector<std::pair<std::string, std::string>> entries{{"the command", command.name}};
  const auto add = [&](const std::string& name, const std::string& label) {
    entries.emplace_back(label, settings.has(name) ? "=" + settings.all().find(name)->second.value : "");
  };
  for (const std::string& name : command.operands) add(name, name);
  for (const std::string& name : command.option_names()) {
    if (!command.find(name)->per_rank) add(name, "--" + name);
  }
  std::string packed;
  for (const auto& entry : entries) packed += record::pack_text(entry.second);
  packed = world.broadcast(packed);
  record::Unpacker roots(packed);
  for (const auto& [label, value] : entries) require(label, value, roots.take_text());
  world.barrier();
}

}  // namespace

std::string shared_text(world::World& world, const std::string& path, const std::string& what) {
  return world.on_root([&] {
    return off_main_thread(world, "a settings file",
                           [=](const auto& /*stop*/) { return options::read_text_file(path, what); });
  });
}

options::Settings read_job_settings(world::World& world, const Features& features,
                                    const options::Command& command,
                                    const std::vector<std::string>& arguments) {
  const std::vector<options::Setting> typed = options::parse_command_line(command, arguments);
  options::Settings settings;
  settings.add(typed);
  require_alike(world, command, settings);
  if (const auto path = settings.text("config")) {
    settings.add(
        options::settings_for(command, features.commands(),
                              options::parse_settings(shared_text(world, *path, "config file"), *path)));
    settings.add(typed);
  }
  return settings;
}

options::Option device_option() {
  return {"device", "auto|cuda|emulated",
          "Choose what does a step's compute. cuda uses the GPU. emulated needs none: it waits out the step "
          "time and all-reduces over MPI. auto emulates only if no rank has a GPU, and never hides a broken "
          "driver. Default auto."};
}

options::Option unused_device_option() {
  return {"device", "auto|cuda|emulated", "Accepted and ignored, since this command uses no GPU."};
}

DeviceWish device_wish(const options::Settings& settings) {
  return static_cast<DeviceWish>(settings.choice("device", {"auto", "cuda", "emulated"}).value_or(0));
}

std::vector<std::string> nics_of(const options::Settings& settings) {
  std::vector<std::string> nics;
  for (const std::string& name : base::split(settings.text("nics").value_or(""), ',')) {
    if (!base::trim(name).empty()) nics.emplace_back(base::trim(name));
  }
  return nics;
}

options::OptionGroup common_options(const std::string& time_help) {
  options::OptionGroup group{
      "Common options",
      {{"time", "DURATION", time_help},
       {"timeout", "DURATION",
        "End the job if one operation is blocked for this long. At least 1s. Default 60s."},
       {"nccl-timeout", "DURATION",
        "Allow NCCL this long to start, which can take minutes on thousands of GPUs. It does not count against "
        "--time. Default 10m."},
       {"config", "FILE",
        "Read options from this file, as lines of 'name = value' or as YAML. Options on the command line "
        "override the file."},
       {"topology", "FILE",
        "Read each node's leaf switch from Slurm's topology.conf or topology.yaml, or from the output of "
        "scontrol show topology. Default: what Slurm's environment says."},
       topology_name_option(),
       {"dry-run", "",
        "Measure nothing. Show the settings, and the time, memory and disk space that the command would need. "
        "Problems with the data or with --output become findings."},
       {"output", "FILE.h5", "Write the results to this HDF5 file. Default: stallmap-DATE-TIME-JOBID.h5."}}};
  for (options::Option& option : summary_options()) group.options.push_back(std::move(option));
  return group;
}

options::Option topology_name_option() {
  return {"topology-name", "NAME",
          "Use this one of the topologies in a topology.yaml. Default: the cluster's default topology."};
}

void on_root_with_files(Session& session, const std::function<void(record::RunRecord&)>& read) {
  session.world().on_root([&] {
    const record::RunRecord filled = off_main_thread(
        session.world(), "the site's files", [read, ports = session.record().ports](const auto& /*stop*/) {
          record::RunRecord record;
          record.ports = ports;
          read(record);
          return record;
        });
    for (const record::ProbeRecord& probe : filled.probes) session.record().probe(probe.name) = probe;
    return std::string();
  });
}

}  // namespace stallmap::session
