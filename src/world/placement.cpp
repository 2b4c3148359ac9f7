#include "world/placement.hpp"

#include <map>

#include "base/files.hpp"
#include "record/packing.hpp"
#include "world/cgroup.hpp"
#include "world/launcher.hpp"
#include "world/machine.hpp"
#include "world/ports.hpp"

namespace stallmap::world {
namespace {

std::string pack_claim(const Claim& claim) {
  std::string bytes =
      record::pack_text(claim.host) + record::pack(claim.cpu_quota) + record::pack_text(claim.quota_cgroup);
  for (const int cpu : claim.cpus) bytes += record::pack(cpu);
  return bytes;
}

Claim unpack_claim(const std::string& bytes) {
  record::Unpacker fields(bytes);
  Claim claim;
  claim.host = fields.take_text();
  claim.cpu_quota = fields.take<double>();
  claim.quota_cgroup = fields.take_text();
  while (!fields.empty()) claim.cpus.push_back(fields.take<int>());
  return claim;
}

Portion own_portion(World& world, const Claim& own) {
  std::vector<Claim> claims;
  for (const std::string& bytes : world.gather(pack_claim(own))) claims.push_back(unpack_claim(bytes));
  std::string portions;
  for (const Portion& portion : share_out(claims)) portions += record::pack(portion);
  portions = world.broadcast(portions);
  const std::size_t offset = sizeof(Portion) * static_cast<std::size_t>(world.rank());
  return record::Unpacker(std::string_view(portions).substr(offset)).take<Portion>();
}

std::string set_by_srun(const char* name) {
  return Launch::detect().launcher == "srun" ? base::environment_variable(name).value_or("") : "";
}

}  // namespace

std::vector<Portion> share_out(const std::vector<Claim>& claims) {
  struct Node {
    int ranks = 0;
    std::map<int, int> ranks_on_cpu;
    std::map<std::string, int> ranks_in_cgroup;
    std::map<std::vector<int>, int> ranks_on_set;
  };
  std::map<std::string, Node> nodes;
  std::vector<Portion> portions(claims.size());
  for (std::size_t rank = 0; rank < claims.size(); ++rank) {
    Node& node = nodes[claims[rank].host];
    portions[rank].local_rank = node.ranks++;
    portions[rank].turn = node.ranks_on_set[claims[rank].cpus]++;
    for (const int cpu : claims[rank].cpus) ++node.ranks_on_cpu[cpu];
    ++node.ranks_in_cgroup[claims[rank].quota_cgroup];
  }
  for (std::size_t rank = 0; rank < claims.size(); ++rank) {
    const Claim& claim = claims[rank];
    Node& node = nodes[claim.host];
    Portion& portion = portions[rank];
    portion.local_ranks = node.ranks;
    portion.turns = node.ranks_on_set[claim.cpus];
    portion.job_cpus = static_cast<int>(node.ranks_on_cpu.size());
    portion.nodes = static_cast<int>(nodes.size());
    for (const int cpu : claim.cpus) portion.cpu_allowance += 1.0 / node.ranks_on_cpu[cpu];
    portion.cpu_allowance =
        std::fmin(portion.cpu_allowance, claim.cpu_quota / node.ranks_in_cgroup[claim.quota_cgroup]);
  }
  return portions;
}

Placement find_placement(World& world, record::RunRecord& record) {
  const Machine machine = inspect_machine();
  const CgroupLimits limits = read_cgroup_limits();
  const CgroupLimit quota = limits.cpus.value_or(CgroupLimit{NAN, ""});
  const Portion portion = own_portion(world, {world.host(), machine.cpus, quota.amount, quota.folder});

  Placement placement{machine.binding, machine.node, portion.nodes};
  for (int place = portion.turn; place < std::ssize(machine.cpus); place += portion.turns)
    placement.own_cpus.push_back(machine.cpus[static_cast<std::size_t>(place)]);
  placement.rank.rank = world.rank();
  placement.rank.host = placement.node.host = world.host();
  placement.rank.local_rank = portion.local_rank;
  placement.rank.cpu_quota = quota.amount;
  placement.rank.cpu_allowance = portion.cpu_allowance;
  placement.node.ranks = portion.local_ranks;
  placement.node.job_cpus = portion.job_cpus;
  placement.node.switch_path = set_by_srun("SLURM_TOPOLOGY_ADDR");
  placement.node.switch_pattern = set_by_srun("SLURM_TOPOLOGY_ADDR_PATTERN");
  if (limits.memory_bytes) {
    placement.node.memory_bytes =
        std::min(placement.node.memory_bytes, static_cast<std::int64_t>(limits.memory_bytes->amount));
  }

  std::vector<record::NodeRow> nodes;
  std::vector<record::PortRow> ports;
  if (portion.local_rank == 0) {
    nodes.push_back(placement.node);
    ports = list_ports("/sys", leaf_switch(placement.node.switch_path, placement.node.switch_pattern));
    for (record::PortRow& port : ports) port.host = world.host();
  }
  record.nodes = world.gather(record::to_table(nodes));
  record.ports = world.gather(record::to_table(ports));
  record.ranks = world.gather(record::to_table(std::vector{placement.rank}));
  return placement;
}

}  // namespace stallmap::world
