#pragma once

#include <array>

#include "record/record.hpp"

namespace stallmap::compare {

/// Shares of a rate that may be lost.
struct Losses {
  double fail = 0.08;
  double warn = 0.05;
  double path = 0.25;
  double uplink = 0.3;
  double cpu = 0.2;
  double storage = 0.4;

  /// By the name under which each is a setting. Its option has a dash for the underscore.
  static constexpr std::array<std::pair<const char*, double Losses::*>, 6> kNames{
      {{"fail_loss", &Losses::fail},
       {"warn_loss", &Losses::warn},
       {"path_loss", &Losses::path},
       {"uplink_loss", &Losses::uplink},
       {"cpu_loss", &Losses::cpu},
       {"storage_loss", &Losses::storage}}};

  Losses() = default;
  explicit Losses(const record::Attributes& settings) {
    for (const auto& [name, member] : kNames) {
      if (settings.contains(name)) this->*member = record::number_of(settings, name);
    }
  }

  [[nodiscard]] record::Attributes all() const {
    record::Attributes values;
    for (const auto& [name, member] : kNames) values[name] = this->*member;
    return values;
  }
};

}  // namespace stallmap::compare
