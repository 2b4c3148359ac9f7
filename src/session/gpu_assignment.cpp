#include <map>
#include <set>

#include "session/device_choice.hpp"

namespace stallmap::session {
namespace {

struct Matching {
  const std::vector<std::vector<std::string>>* visible;
  std::vector<int> ordinals;
  std::map<std::string, std::size_t> owners{};

  /// Takes the first free GPU, or else one whose owner can move to another.
  bool place(std::size_t rank, std::set<std::string>& tried) {
    const std::vector<std::string>& gpus = (*visible)[rank];
    for (const bool displace : {false, true}) {
      for (std::size_t ordinal = 0; ordinal < gpus.size(); ++ordinal) {
        const auto owner = owners.find(gpus[ordinal]);
        if (owner != owners.end() &&
            !(displace && tried.insert(gpus[ordinal]).second && place(owner->second, tried)))
          continue;
        owners[gpus[ordinal]] = rank;
        ordinals[rank] = static_cast<int>(ordinal);
        return true;
      }
    }
    return false;
  }
};

}  // namespace

std::vector<int> assign_gpus(const std::vector<std::vector<std::string>>& visible) {
  Matching matching{&visible, std::vector<int>(visible.size())};
  for (std::size_t rank = 0; rank < visible.size(); ++rank) {
    std::set<std::string> tried;
    if (!matching.place(rank, tried) && !visible[rank].empty())
      matching.ordinals[rank] = static_cast<int>(rank % visible[rank].size());
  }
  return matching.ordinals;
}

}  // namespace stallmap::session
