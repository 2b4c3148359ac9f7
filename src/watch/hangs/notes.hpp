#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "hang/rows.hpp"
#include "watch/parts.hpp"

namespace stallmap::watch {

/// The files through which the wrappers of a job that stands still tell each other what they see. A job that
/// runs writes none. A note is fresh if it has been seen to change, since node clocks differ.
class Notes {
 public:
  /// Whether some wrapper has asked for notes since the last call.
  bool were_asked_for(const PartsFolder& folder);
  void ask(const PartsFolder& folder);
  void write(const PartsFolder& folder, std::int64_t first_rank, const std::string& part_name,
             const hang::Scene& scene);

  /// The whole job, if no wrapper with a lower rank answers and all others have answered or had `patience` to.
  std::optional<hang::Scene> gather(const PartsFolder& folder, hang::Scene own, std::int64_t ranks,
                                    base::Seconds patience);
  void forget();

  /// Once a hang has been told, no other wrapper tells it again.
  enum class Told { no, yes, and_ends };
  static Told told(const PartsFolder& folder);
  static void tell(const PartsFolder& folder, Told what);

 private:
  struct Seen {
    double serial = 0;
    base::TimePoint changed_at = base::now();
    bool has_changed = false;
  };

  std::string own_name_;
  std::int64_t serial_ = 0;
  std::string question_;
  std::optional<base::TimePoint> gathers_since_;
  std::map<std::string, Seen> seen_;
};

}  // namespace stallmap::watch
