#pragma once

#include "validate/judge/flows.hpp"
#include "validate/judge/signoff.hpp"

namespace stallmap::validate {

/// Which links and uplinks were tested, why the others were not, and the rates that were seen.
class LinkOutcomes {
 public:
  explicit LinkOutcomes(Signoff& signoff) : signoff_(&signoff), record_(signoff.record) {}

  void add_no_rails(const std::string& why);
  /// RDMA ports in a job that fell back on Ethernet.
  void add_unused_rdma();
  /// Until describe() says otherwise.
  void note_as_untested(const std::vector<links::RailPortRow>& ports, const std::string& memory);
  /// `ports` are those of the fabric's nodes.
  void describe(const Fabric& fabric, const std::vector<links::RailPortRow>& ports, const std::string& memory,
                const std::string& path);
  /// Adds the tables.
  void store();

  [[nodiscard]] const std::vector<links::RailRate>& rates() const { return rates_; }

 private:
  [[nodiscard]] bool has_a_standard(const Fabric& fabric, std::size_t node,
                                    const links::RailPortRow& port) const;
  void describe_switches(const Fabric& fabric, std::int64_t rail);
  void describe_leaf(const Fabric& fabric, std::size_t leaf, std::int64_t rail);

  Signoff* signoff_;
  const record::RunRecord* record_;
  std::vector<links::RailRate> rates_;
  std::vector<links::RailRateRow> rail_rows_;
  std::vector<links::LinkRateRow> links_;
  std::vector<UplinkRow> uplinks_;
  std::vector<TimedPairRow> timed_pairs_;
  double pairs_ = 0;
  double timed_ = 0;
};

}  // namespace stallmap::validate
