#include "watch/parts.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/output_file.hpp"
#include "record/packing.hpp"

namespace stallmap::watch {
namespace {

constexpr std::string_view kMagic = "stallmap part 1\n";
constexpr const char* kRunning = ".part";
constexpr const char* kLast = ".last";
constexpr std::size_t kMostBytes = 256 * base::kMiB;

}  // namespace

void PartsFolder::write(const std::string& name, const record::RunRecord& part, bool is_last) const {
  ::mkdir(path.c_str(), 0777);
  const std::string stem = path + "/" + prefix + name;
  base::OutputFile(stem + (is_last ? kLast : kRunning), base::OutputFile::IfItExists::replace, "--output")
      .write(encode_part(part));
  if (is_last) ::unlink((stem + kRunning).c_str());
}

std::vector<std::string> PartsFolder::names() const {
  // In order, so a wrapper's last part comes just before the one that it replaces.
  std::vector<std::string> all = base::names_in(path);
  std::erase_if(all, [&](const std::string& name) {
    return !name.starts_with(prefix) || !(name.ends_with(kRunning) || name.ends_with(kLast));
  });
  const auto alike = [](const std::string& one, const std::string& other) {
    return one.substr(0, one.rfind('.')) == other.substr(0, other.rfind('.'));
  };
  all.erase(std::unique(all.begin(), all.end(), alike), all.end());
  return all;
}

std::size_t PartsFolder::ended() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(names(), [](const std::string& name) { return name.ends_with(kLast); }));
}

std::optional<record::RunRecord> PartsFolder::read(const std::string& name) const {
  for (const std::string& file : {name, name.substr(0, name.rfind('.')) + kLast}) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path + "/" + file, error);
    if (error || size > kMostBytes) continue;
    try {
      // It may have been replaced by a larger one meanwhile.
      return decode_part(base::read_start(path + "/" + file, 2 * size + 65536).value_or(""));
    } catch (const std::exception&) {
      continue;
    }
  }
  return std::nullopt;
}

void PartsFolder::remove(const std::string& beginning) const {
  for (const std::string& name : base::names_in(path)) {
    if (name.starts_with(beginning) &&
        (name.ends_with(kRunning) || name.ends_with(kLast) || name.ends_with(kNote)))
      ::unlink((path + "/" + name).c_str());
  }
  ::rmdir(path.c_str());
}

std::string encode_part(const record::RunRecord& part) {
  return std::string(kMagic) + record::pack_record(part);
}

record::RunRecord decode_part(std::string_view bytes) {
  try {
    if (bytes.starts_with(kMagic)) return record::unpack_record(bytes.substr(kMagic.size()));
  } catch (const std::exception&) {
    throw base::UsageError("the part is damaged");
  }
  throw base::UsageError("it is no part of a watched job");
}

}  // namespace stallmap::watch
