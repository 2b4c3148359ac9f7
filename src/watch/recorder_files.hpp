#pragma once

#include <map>
#include <string_view>

namespace stallmap::watch {

/// The text of each file of recorder/, by its path there.
std::map<std::string_view, std::string_view> recorder_files();

}  // namespace stallmap::watch
