#pragma once

#include <map>

#include "collectives/links/rows.hpp"
#include "record/finding.hpp"

// What the ports' own states and the attempts to open them say.
namespace stallmap::links {

/// Ports that are down or missing, that came up at a lower rate, or that ARP can confuse.
void add_port_states(const record::RunRecord& record, std::vector<record::Finding>& findings);

/// By host, why verbs could not drive its port on that rail from that memory.
std::map<std::string, std::string> problems_on(const record::RunRecord& record, std::int64_t rail,
                                               const std::string& memory);

/// Hosts whose NIC cannot reach GPU memory, where that of most like hosts can.
void add_gpudirect_faults(const record::RunRecord& record, std::vector<record::Finding>& findings);

/// Gives each finding about a port that port's PCI address, by which a technician finds the card.
void add_pci_addresses(const record::RunRecord& record, std::vector<record::Finding>& findings);

}  // namespace stallmap::links
