#pragma once

#include "options/command.hpp"
#include "workload/imported.hpp"
#include "workload/request.hpp"

namespace stallmap::workload {

options::OptionGroup workload_options();
/// The rest of a workload: its data, its collectives and its checkpoints.
options::OptionGroup workload_detail_options();

/// Those that a workload file may have.
std::vector<std::string> workload_option_names();

/// Collective. `settings` over those of the workload that they name, or of the watched job. The result has
/// every workload option that has a fixed default. What an imported file left open, or had to spare, is put in
/// `stored`.
options::Settings with_workload(world::World& world, const options::Settings& settings,
                                record::Attributes& stored, const std::optional<ImportedWorkload>& of_job = {});

inline constexpr const char* kFlops = "flops-per-sample";
inline constexpr const char* kDeviceBytes = "device-bytes-per-sample";
inline constexpr std::int64_t kLargestBatch = 1 << 20;

inline constexpr int kMostThreads = 1024;

/// What is to be done with the data folder.
enum class DataUse { read, write };

/// Collective. The workload is also put in the session's settings.
Request read_request(session::Session& session, const options::Settings& given, DataUse use,
                     const std::optional<ImportedWorkload>& of_job = {});

/// What one sample costs the device, where the workload gives that in place of a step time. It is also put in
/// `stored`.
std::optional<device::WorkAmount> read_sample_work(const options::Settings& settings,
                                                   record::Attributes& stored);

}  // namespace stallmap::workload
