#include "io/data/scratch_folder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "io/data/cache_proof.hpp"

namespace stallmap::data {
namespace {

[[noreturn]] void refuse(int error) {
  throw base::UsageError(fmt::format("cannot write a scratch data set in {}: {}; set TMPDIR, or give --data",
                                     scratch_parent(), base::errno_text(error)));
}

}  // namespace

std::string scratch_parent() {
  if (const auto chosen = base::environment_variable("TMPDIR")) return *chosen;
  const bool in_memory = file_system_of("/tmp").kind == FileSystem::Kind::memory;
  return in_memory && ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

ScratchFolder::ScratchFolder() : path_(scratch_parent() + "/stallmap-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) refuse(errno);
}

ScratchFolder::~ScratchFolder() {
  for (const std::string& file : files_) ::unlink(file.c_str());
  ::rmdir(path_.c_str());
}

void ScratchFolder::add(const std::string& name, std::string_view bytes) {
  const std::string file = path_ + "/" + name;
  if (const int error = base::write_new_file(file, bytes); error != 0) refuse(error);
  files_.push_back(file);
}

}  // namespace stallmap::data
