#pragma once

#include "io/data/format.hpp"

// CMake picks the definitions: libzip/, or without_libzip.cpp.
namespace stallmap::data {

std::unique_ptr<SampleCursor> open_npz(FileWindow& file, const Opening& opening);
std::unique_ptr<SampleWriter> npz_writer(std::uint64_t samples);

}  // namespace stallmap::data
