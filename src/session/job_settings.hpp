#pragma once

#include <functional>
#include <string>
#include <vector>

#include "options/command.hpp"
#include "session/device_choice.hpp"
#include "session/feature.hpp"

namespace stallmap::session {

/// Collective. Rank 0 reads the file for all, so it need not be on every node.
std::string shared_text(world::World& world, const std::string& path, const std::string& what);

/// Collective. The config file with the command line over it. Throws a UsageError if the ranks were given
/// different values, which would make them wait for different things.
options::Settings read_job_settings(world::World& world, const Features& features,
                                    const options::Command& command, const std::vector<std::string>& arguments);

options::Option device_option();
/// For a command that uses no GPU, so that one line of options serves all.
options::Option unused_device_option();
DeviceWish device_wish(const options::Settings& settings);

/// The ports that --nics names.
std::vector<std::string> nics_of(const options::Settings& settings);

/// The options that measure() reads. `time_help` describes the command's own default for --time.
options::OptionGroup common_options(const std::string& time_help);

options::Option topology_name_option();

/// Collective. Rank 0 runs `read` on another thread, so that a dead mount ends in a time-out, and keeps the
/// probes that it stores. It sees the nodes' ports.
void on_root_with_files(Session& session, const std::function<void(record::RunRecord&)>& read);

}  // namespace stallmap::session
