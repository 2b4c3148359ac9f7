#pragma once

namespace stallmap::app {

const char* version();

}  // namespace stallmap::app
