#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/data/shard.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::test {

/// Writes the files "0", "1" and so on, and makes a lone rank's shard.
inline std::shared_ptr<data::Shard> make_shard(const TempFolder& folder,
                                               const std::vector<std::string>& contents,
                                               data::ReadMethod method = data::ReadMethod::automatic,
                                               data::Packing packing = {}) {
  data::FileList files;
  for (const std::string& bytes : contents) {
    const std::string name = std::to_string(files.size());
    folder.write(name, bytes);
    files.add(name);
  }
  return std::make_shared<data::Shard>(folder.path(), std::make_shared<data::FileList>(files), packing,
                                       data::Dealing{0, 1, 1}, method, std::make_shared<record::SkipLog>());
}

}  // namespace stallmap::test
