#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "io/data/rank_files.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::test {

/// A lone rank's view of those files of a source.
inline std::shared_ptr<data::RankFiles> rank_files(std::shared_ptr<data::Source> source,
                                                   const data::FileList& list, data::Arrangement arrangement) {
  return std::make_shared<data::RankFiles>(std::move(source), std::make_shared<data::FileList>(list),
                                           arrangement, data::Dealing{.seed = 1},
                                           std::make_shared<record::SkipLog>());
}

/// The same, after writing the files "0", "1" and so on.
inline std::shared_ptr<data::RankFiles> rank_files(const TempFolder& folder,
                                                   const std::vector<std::string>& contents,
                                                   const data::ReadOptions& options = {},
                                                   data::Arrangement arrangement = {}) {
  data::FileList list;
  for (const std::string& bytes : contents) {
    const std::string name = std::to_string(list.size());
    folder.write(name, bytes);
    list.add(name);
  }
  return rank_files(data::open_source(folder.path(), options), list, arrangement);
}

/// A whole file of those samples.
inline std::string file_of(const data::Format& format, const std::vector<std::string>& samples) {
  const std::unique_ptr<data::SampleWriter> writer = format.writer(samples.size());
  std::string file;
  for (const std::string& sample : samples) file += writer->add(std::to_string(file.size()) + ".bin", sample);
  return file + writer->finish();
}

/// Those that this build has and this kernel allows.
inline std::vector<const data::EngineKind*> usable_engines() {
  std::vector<const data::EngineKind*> usable;
  for (const data::EngineKind* kind : data::engines()) {
    try {
      data::make_read_engine(*kind);
    } catch (const base::UsageError&) {
      continue;
    }
    usable.push_back(kind);
  }
  return usable;
}

}  // namespace stallmap::test
