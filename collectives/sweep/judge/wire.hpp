#pragma once

#include "collectives/sweep/judge/evidence.hpp"
#include "collectives/sweep/rows.hpp"

namespace stallmap::sweep {

/// What a sweep asked of the NICs, and what they and the NVLinks could give.
class SweepWire {
 public:
  SweepWire(const record::RunRecord& record, const SweepLayout& layout, const std::vector<TimedLoop>& loops);

  /// Sets the row's wire rate and ceiling, where they are known.
  void complete(RateRow& row) const;
  /// Empty where the counters saw less than must have passed, as those of some drivers lag.
  [[nodiscard]] const std::vector<NicRateRow>& nics() const { return nics_; }

  /// The hosts that used fewer RDMA ports than their ranks could have.
  [[nodiscard]] const std::vector<std::string>& hosts_with_idle_nics() const { return idle_; }

 private:
  struct Host {
    double load = 0;       ///< the least that crosses its NICs one way, as a multiple of the size
    double nics = 0;       ///< in use
    double line_rate = 0;  ///< of all that it could use
  };
  void use_counters(const record::RunRecord& record, const std::vector<TimedLoop>& loops);
  void use_inventory();

  const SweepLayout* layout_;
  std::vector<record::PortRow> ports_;
  std::map<std::string, Host> hosts_;
  std::vector<NicRateRow> nics_;
  std::vector<std::string> idle_;
  bool multi_node_nvlink_ = false;
  double nvlink_rate_ = NAN;
};

}  // namespace stallmap::sweep
