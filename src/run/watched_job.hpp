#pragma once

#include <optional>

#include "session/session.hpp"
#include "workload/imported.hpp"

namespace stallmap::run {

/// Collective. The workload of the job that --from names, if it does. What that job came to goes into the
/// session's settings, under names that begin with "watched_".
std::optional<workload::ImportedWorkload> read_watched_job(session::Session& session,
                                                           const options::Settings& settings);

}  // namespace stallmap::run
