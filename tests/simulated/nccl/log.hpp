#pragma once

#include <string>

#include "simulated/nccl/mesh.hpp"

// NCCL's log, with its settings and the lines that tell a transport. Every line here belongs to subsystem INIT.
namespace stallmap::simulated::nccl {

void log_version();
void log_warning(const std::string& text);
void log_connection(const Mesh& mesh, int peer, bool sends);

}  // namespace stallmap::simulated::nccl
