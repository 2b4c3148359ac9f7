#pragma once

#include <map>
#include <set>
#include <string_view>

#include "base/units.hpp"
#include "hang/rows.hpp"
#include "hang/tree.hpp"

namespace stallmap::hang {

inline constexpr base::Bytes kMostDumpBytes = 64 * base::kMiB;

/// Pickled or JSON. Throws a UsageError that says what is wrong, without the file's name.
Tree parse_dump(std::string_view bytes);

/// The dumps of PyTorch's flight recorder, of which only what bears on a hang is kept.
class Dumps {
 public:
  /// Throws a UsageError, and keeps nothing of it, if it is no dump.
  void add(std::int64_t rank, const Tree::Value& dump);

  /// With a row for each rank that has a dump. `ranks` is the size of the job, or 0 if that is not known.
  [[nodiscard]] Scene scene(std::int64_t ranks) const;

 private:
  struct Group {
    MembersRow row;
    std::vector<int> members{};
    std::set<int> seen{};
    std::set<std::int64_t> numbers{};  ///< under which its ranks keep its status
  };
  struct Status {
    std::int64_t rank = 0;
    std::map<std::int64_t, std::int64_t> finished{};  ///< by the rank's own number for a group with no entry
    std::set<std::string> groups{};                   ///< that have entries
  };

  Group& group_of(const std::string& name, const Tree::Value& config);
  std::map<std::string, Group*> groups_in(const Tree::Value& configs);
  void add_messages(std::int64_t rank, const Tree::Value& messages, const std::map<std::string, Group*>& own);
  void guess_progress(Scene& scene) const;

  Scene scene_;
  std::map<std::pair<std::string, std::string>, Group> groups_;  ///< by name and ranks, as they are written
  std::map<std::string, int> namesakes_;
  std::vector<Status> statuses_;
};

}  // namespace stallmap::hang
