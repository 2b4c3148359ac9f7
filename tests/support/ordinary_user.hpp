#pragma once

#include <functional>

namespace stallmap::test {

/// Runs `work` on a thread that has given up root's capabilities, so that file permissions bind it.
void as_ordinary_user(const std::function<void()>& work);

}  // namespace stallmap::test
