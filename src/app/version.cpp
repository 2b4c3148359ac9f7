#include "app/version.hpp"

namespace stallmap::app {

const char* version() {
  return STALLMAP_VERSION;
}

}  // namespace stallmap::app
