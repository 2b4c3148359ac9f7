#include "watch/hangs/notes.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <set>

#include "base/files.hpp"
#include "base/output_file.hpp"
#include "watch/rows.hpp"

namespace stallmap::watch {
namespace {

std::string path_of(const PartsFolder& folder, const std::string& name) {
  return folder.path + "/" + folder.prefix + name + PartsFolder::kNote;
}

void put_note(const PartsFolder& folder, const std::string& name, const std::string& bytes) {
  ::mkdir(folder.path.c_str(), 0777);
  base::OutputFile(path_of(folder, name), base::OutputFile::IfItExists::replace, "--output").write(bytes);
}

/// The ranks of which no note came. Their wrappers' parts say where they were, and whether they have ended.
void add_absent(const PartsFolder& folder, const std::set<std::string>& answered, std::int64_t ranks,
                hang::Scene& scene) {
  std::map<std::int64_t, hang::StillRow> absent;
  for (std::int64_t rank = 0; rank < ranks; ++rank)
    absent[rank] = {.rank = rank, .state = hang::state::kSilent};
  for (const hang::StillRow& row : scene.ranks) absent.erase(row.rank);
  for (const std::string& name : absent.empty() ? std::vector<std::string>{} : folder.names()) {
    const std::string stem = name.substr(folder.prefix.size(), name.rfind('.') - folder.prefix.size());
    const auto part = answered.contains(stem) ? std::nullopt : folder.read(name);
    if (!part) continue;
    const auto wrappers = record::stored_rows<WrapperRow>(*part, kJobProbe, "wrappers");
    for (const TrainerRow& trainer : record::stored_rows<TrainerRow>(*part, kJobProbe, "trainers")) {
      if (!absent.contains(trainer.rank)) continue;
      absent[trainer.rank].host = trainer.host;
      absent[trainer.rank].state = wrappers.at(0).ended == 1 ? hang::state::kEnded : hang::state::kSilent;
    }
  }
  for (const auto& entry : absent) scene.ranks.push_back(entry.second);
}

}  // namespace

bool Notes::were_asked_for(const PartsFolder& folder) {
  const std::string question = base::read_start(path_of(folder, "asked"), 64).value_or("");
  return std::exchange(question_, question) != question;
}

void Notes::ask(const PartsFolder& folder) {
  put_note(folder, "asked", question_ = fmt::format("{} {}", ::getpid(), ++serial_));
}

void Notes::write(const PartsFolder& folder, std::int64_t first_rank, const std::string& part_name,
                  const hang::Scene& scene) {
  record::RunRecord note{.settings = {{"serial", ++serial_}, {"part", part_name}}};
  scene.store(note.probe(hang::kHangProbe));
  own_name_ = fmt::format("rank{:07}", first_rank);
  put_note(folder, own_name_, encode_part(note));
}

std::optional<hang::Scene> Notes::gather(const PartsFolder& folder, hang::Scene own, std::int64_t ranks,
                                         base::Seconds patience) {
  if (!gathers_since_) gathers_since_ = base::now();
  const std::string own_file = folder.prefix + own_name_ + PartsFolder::kNote;
  std::set<std::string> answered;
  bool complete = true;
  for (const std::string& name : base::names_in(folder.path)) {
    if (!name.starts_with(folder.prefix + "rank") || !name.ends_with(PartsFolder::kNote) || name == own_file)
      continue;
    const std::optional<record::RunRecord> note = folder.read(name);
    if (!note) continue;
    const double serial = record::number_of(note->settings, "serial");
    Seen& seen = seen_.try_emplace(name, Seen{.serial = serial}).first->second;
    if (seen.serial != serial) seen = {.serial = serial, .has_changed = true};
    if (base::now() - seen.changed_at > patience) continue;
    if (name < own_file) return std::nullopt;
    complete = complete && seen.has_changed;
    answered.insert(record::text_of(note->settings, "part"));
    own.add(*note);
  }
  if (!complete || (std::ssize(own.ranks) < ranks && base::now() - *gathers_since_ < patience))
    return std::nullopt;
  add_absent(folder, answered, ranks, own);
  return own;
}

void Notes::forget() {
  gathers_since_.reset();
  seen_.clear();
}

Notes::Told Notes::told(const PartsFolder& folder) {
  const auto text = base::read_start(path_of(folder, "told"), 8);
  return !text ? Told::no : *text == "end" ? Told::and_ends : Told::yes;
}

void Notes::tell(const PartsFolder& folder, Told what) {
  if (what == Told::no) {
    ::unlink(path_of(folder, "told").c_str());
  } else {
    put_note(folder, "told", what == Told::and_ends ? "end" : "yes");
  }
}

}  // namespace stallmap::watch
