#pragma once

#include <string>
#include <vector>

#include "record/record.hpp"
#include "watch/parts.hpp"

namespace stallmap::watch {

/// The record of a whole job, from its wrappers' parts, of which there must be one. Where a rank has had
/// several lives, the latest counts. `earlier` is the job's record until now, whose attempts are kept.
record::RunRecord join(std::vector<record::RunRecord> parts, const record::RunRecord& earlier);

/// The same from a folder, which the record then names. Nothing if it has no part.
std::optional<record::RunRecord> join(const PartsFolder& folder, const record::RunRecord& earlier);

/// Each rank lists the groups that it is in.
std::vector<GroupRow> distinct(std::vector<GroupRow> groups);

/// What join() needs of the record until now.
record::RunRecord attempts_of(const record::RunRecord& record);

/// Whether every wrapper has written its last part, and no rank is missing.
bool is_whole(const record::RunRecord& record);

/// Joins the parts beside the file at `path` again, if it was not whole.
void bring_up_to_date(const std::string& path, record::RunRecord& record);

}  // namespace stallmap::watch
