#pragma once

#include <string>
#include <vector>

#include "hang/tree.hpp"

namespace stallmap::hang {

enum class Progress {
  queued,
  started,
  ended,
  unknown,  ///< a message whose end the recorder would not have noted
  no_call,  ///< it only closes a batch
};

/// How far each entry of a dump has come. An entry's own fields do not tell for the members of a batch.
std::vector<Progress> progress_of(const Tree::Value& entries);

std::string group_name_in(const Tree::Value& entry);

}  // namespace stallmap::hang
