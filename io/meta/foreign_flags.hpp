#pragma once

#include <array>

#include "options/foreign_flags.hpp"

namespace stallmap::meta {

inline constexpr const char* kOneCount = "every rank takes part; start a job for each number of ranks";
inline constexpr const char* kInResults =
    "each rank's figures are in the results file; stallmap report --csv writes them";
inline constexpr const char* kOnHost = "the buffers are in host memory";
inline constexpr const char* kNoCommands =
    "run the phases apart, with -C, -T, -E and -r, and the command between them";

/// The rest of mdtest's options.
inline constexpr auto kForeignFlags = std::to_array<options::ForeignFlag>({
    {'v', "verbose", ""},
    {'V', "verbosity", "N"},
    {'P', "print-rate-and-time", ""},
    {'Z', "print-time", ""},
    {'G', "data-offset", "N"},
    {0, "print-all-procs", ""},
    {0, "showRankStatistics", ""},
    {'a', "api", "NAME", "only POSIX calls are timed", "POSIX"},
    {'B', "no-barriers", "0|1", "every phase begins together", "0"},
    {'p', "delay", "SECONDS", "repetitions follow each other at once", "0"},
    {0, "dataPacketType", "KIND", "the data has one form", "timestamp,t"},
    {0, "verify-write", "", "use -X, which checks the data as it is read"},
    {'f', "first-tasks", "N"},
    {'l', "last-tasks", "N", kOneCount, "0"},
    {'s', "task-stride", "N"},
    {'U', "rename", "", "there is no phase that renames"},
    {'g', "default-layout", "", "set the layout on the folder, with the file system's own tool"},
    {'k', "mknod", "", "files are made with open()"},
    {'S', "shared-file", "", "each rank has its own items"},
    {'c', "collective-creates", "", "each rank makes its own items"},
    {0, "run-cmd-before-phase", "COMMAND", kNoCommands},
    {0, "run-cmd-after-phase", "COMMAND", kNoCommands},
    {0, "allocateBufferOnGPU", "N", kOnHost, "0"},
    {0, "posix.odirect", "", "--cache cold, the default, evicts the data before it is read"},
    {0, "GPUid", "N", kOnHost},
    {0, "gpuDirect", "", kOnHost},
    {0, "warningAsErrors", "", "read the findings of --json"},
    {0, "saveRankPerformanceDetails", "FILE", kInResults, "", true},
    {0, "savePerOpDataCSV", "FILE", kInResults},
});

}  // namespace stallmap::meta
