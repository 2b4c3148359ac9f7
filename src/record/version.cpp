#include "record/record.hpp"

namespace stallmap::record {

const char* version() {
  return STALLMAP_VERSION;
}

}  // namespace stallmap::record
