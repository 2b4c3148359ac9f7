#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/shard.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::test {

/// Writes the files "0", "1" and so on, and makes a lone rank's shard.
inline std::shared_ptr<io::Shard> make_shard(const TempFolder& folder, const std::vector<std::string>& contents,
                                             io::ReadMethod method = io::ReadMethod::automatic) {
  io::FileList files;
  for (const std::string& bytes : contents) {
    const std::string name = std::to_string(files.size());
    folder.write(name, bytes);
    files.add(name);
  }
  return std::shared_ptr<io::Shard>(new io::Shard{folder.path(),
                                                  files,
                                                  {files.size(), 0, 1, 1},
                                                  io::ColdReader(method),
                                                  std::make_shared<core::SkipLog>()});
}

}  // namespace stallmap::test
