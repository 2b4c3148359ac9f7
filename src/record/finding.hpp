#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

namespace stallmap::record {

enum class Severity { info, warn, fail };

inline std::string name_of(Severity severity) {
  constexpr std::array kNames{"info", "warn", "fail"};
  return kNames.at(static_cast<std::size_t>(severity));
}

/// What a finding is about.
enum class Part {
  measurement,  ///< how the figures were taken, and how far they can be trusted
  settings,     ///< options, the launch, or the software of a node
  data,         ///< the user's samples or input files
  node,
  cpu,
  memory,  ///< the host's
  gpu,
  gpu_link,  ///< PCIe or NVLink
  link,      ///< a host's network port and its cable
  path,      ///< the way between two hosts
  uplink,
  network,  ///< where no narrower part is known
  storage,
};

inline std::string name_of(Part part) {
  constexpr std::array kNames{"measurement", "settings", "data", "node",   "cpu",     "memory", "gpu",
                              "gpu_link",    "link",     "path", "uplink", "network", "storage"};
  return kNames.at(static_cast<std::size_t>(part));
}

/// How far a finding reaches, and so what its `hosts` stand for.
enum class Scope {
  job,     ///< no one host is at fault
  host,    ///< each of the hosts by itself
  device,  ///< one GPU or port of each host
  pair,    ///< the two ends together; neither is at fault by itself
  leaf,    ///< one leaf switch
  rail,    ///< one rail on all hosts
};

inline std::string name_of(Scope scope) {
  constexpr std::array kNames{"job", "host", "device", "pair", "leaf", "rail"};
  return kNames.at(static_cast<std::size_t>(scope));
}

/// Code reads the fields, and never the sentence.
struct Finding {
  std::string kind;
  Severity severity = Severity::info;
  std::string text;
  std::vector<std::string> hosts{};  ///< the culprits, never their victims
  std::string device{};
  std::string direction{};
  std::string switch_name{};
  Part part = Part::measurement;
  Scope scope = Scope::job;
  std::vector<int> ranks{};  ///< the culprits, where the evidence is a rank's
  /// The numbers that the sentence gives, unscaled. A name ends with its unit, as in the JSON summary.
  std::map<std::string, double> figures{};
  std::string pci_address{};  ///< of `device`, where all the hosts have it at the same one
  std::string claim{};        ///< `text` without its evidence, for a first line; empty if that is all of it
  std::string advice{};       ///< what to do, where the part and the hosts do not say it

  /// Adds a sentence of evidence, which a first line leaves out. It may be empty.
  void explain(const std::string& sentence) {
    if (sentence.empty()) return;
    if (claim.empty()) claim = text;
    text += " " + sentence;
  }
};

inline Finding explained(Finding finding, const std::string& sentence) {
  finding.explain(sentence);
  return finding;
}

}  // namespace stallmap::record
