#include "watch/recorder_files.hpp"

namespace stallmap::watch {

std::map<std::string_view, std::string_view> recorder_files() {
  return {
#include "recorder.inc"
  };
}

}  // namespace stallmap::watch
