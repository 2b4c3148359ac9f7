#include "collectives/links/job.hpp"

#include <fmt/format.h>

#include <bit>

#include "base/text.hpp"
#include "collectives/links/rails.hpp"
#include "collectives/transport/pairing.hpp"
#include "world/reachability.hpp"

namespace stallmap::links {
namespace {

namespace word = link_word;

/// Over 2 ms at 400 Gbit/s, against which an acknowledgement's time is under 1%.
constexpr base::Bytes kUsualCapacity = 128 * base::kMiB;
constexpr int kMostNodesForAllPairs = 64;
constexpr base::Seconds kShortestRound = std::chrono::milliseconds(100);

/// Partners agree over MPI, whatever carries the data.
void add_dead_for_mpi(const world::Reachability& paths, LinkPass& pass) {
  if (paths.dead.empty()) return;
  std::map<std::string, int> driver_on;
  for (const int rank : pass.drivers) driver_on[paths.hosts.at(static_cast<std::size_t>(rank))] = rank;
  for (const auto& [one, other] : paths.dead) {
    if (driver_on.contains(one) && driver_on.contains(other))
      pass.dead.insert(std::minmax(driver_on[one], driver_on[other]));
  }
}

}  // namespace

LinksJob::LinksJob(session::Session& session, LinksRequest request)
    : session_(&session), world_(&session.world()), request_(std::move(request)) {}

std::vector<LinkPass> LinksJob::open() {
  const auto store_rails = [&] {
    const bool root = world_->is_root();
    session_->store(word::kRails, {"",
                                   {},
                                   {{"ports", record::to_table(root ? ports_ : decltype(ports_){})},
                                    {"dead_paths", record::to_table(root ? dead_ : decltype(dead_){})}}});
  };
  store_rails();
  std::vector<LinkPass> passes;
  session_->prepare("checking the paths", [&] {
    for (const std::string memory : {word::kHost, word::kGpu}) {
      for (std::int64_t rail = 0;
           rail < rails_ && (memory == word::kGpu ? gpu_ != nullptr : request_.from_host); ++rail) {
        if (std::optional<LinkPass> pass = plan_pass(memory, rail)) passes.push_back(std::move(*pass));
      }
    }
  });
  store_rails();
  session_->prepare("connecting the ranks", [&] { connect_host_wires(passes); });
  return passes;
}

void LinksJob::run() {
  if (const std::string problem = begin(); !problem.empty()) throw base::UsageError(problem);
  std::vector<LinkPass> passes = open();
  for (const LinkPass& pass : passes)
    session_->record().probe(link_probe(pass.memory, pass.ports.front().rail)).reason = "the job ended first";
  // If NCCL fails to connect, host memory has been measured by then.
  for (const LinkPass& pass : passes) probes_left_ += request_.loaded && pass.ports.front().rail == 0 ? 2 : 1;
  measure(passes, word::kHost);
  if (gpu_) session_->prepare("connecting NCCL", [&] { connect_gpu_wires(passes); });
  measure(passes, word::kGpu);
  if (tap_)
    session_->store(transport::kTransportProbe,
                    {"nccl", {}, {{"ranks", record::to_table(std::vector{tap_->transport(world_->rank())})}}});
  world_->agree("closing the connections", [&] {
    for (const LinkPass& pass : passes) {
      if (pass.wire) pass.wire->close();
    }
  });
}

std::vector<record::Finding> LinksJob::dry_run() {
  return session::refusal("cannot_run", begin());
}

std::string LinksJob::begin() {
  session_->set_total_time(request_.time);
  record::Attributes& settings = session_->record().settings;
  std::string problem;
  session_->prepare("looking at the nodes", [&] {
    placement_ = world::find_placement(*world_, session_->record());
    const session::DeviceChoice choice = session::choose_device(*world_, request_.device);
    choice.store(settings);
    if (choice.cuda) gpu_ = session::open_device(*session_, choice, placement_);
    ports_ = find_rails(*world_, placement_, request_.nics, placement_.rank.gpu_pci_address);
    rails_ = std::ssize(ports_) / placement_.nodes;
    settings["rails"] = rails_;
    settings["rdma_rails"] = std::int64_t{!ports_.empty() && ports_.front().rdma == 1 ? 1 : 0};
    problem = fit_into_memory();
  });
  if (placement_.nodes < 2)
    return "links needs two nodes or more (srun --nodes=N); within one node, use stallmap peer";
  if (request_.loaded && std::cmp_less(placement_.nodes, kLeastLoadedNodes))
    return "--loaded needs four nodes or more: two that measure and two that load";
  for (const std::string& name : request_.nics) {
    if (std::none_of(ports_.begin(), ports_.end(),
                     [&](const auto& port) { return port.nic == name || port.nic.starts_with(name + ":"); }))
      return fmt::format(
          "--nics: no two nodes have a port {} that is up. Name a port that can do RDMA as ibstat does, such "
          "as mlx5_0; any other needs an IPv4 address",
          name);
  }
  return rails_ == 0 ? "no two nodes have an RDMA port, or an Ethernet port with an IPv4 address, that is up"
                     : problem;
}

std::string LinksJob::fit_into_memory() {
  const double on_host =
      std::min(static_cast<double>(host_->free_bytes()), static_cast<double>(placement_.node.memory_bytes)) /
      static_cast<double>(placement_.node.ranks);
  const double room = world_->min(gpu_ ? std::min(on_host, static_cast<double>(gpu_->free_bytes())) : on_host);
  // Unasked, the two buffers take at most a sixteenth of what there is.
  capacity_ = request_.size.value_or(
      std::clamp(std::bit_floor(static_cast<base::Bytes>(room / 32)), 256 * base::kKiB, kUsualCapacity));
  record::Attributes& settings = session_->record().settings;
  settings["largest_transfer_bytes"] = static_cast<std::int64_t>(capacity_);
  settings["memory_bytes_per_rank"] = 2 * static_cast<double>(capacity_);
  settings["scratch_bytes_per_node"] = std::int64_t{0};
  if (2 * static_cast<double>(capacity_) < 0.8 * room) return "";
  return fmt::format("two buffers of {} do not fit into the {} that a rank has; lower --size",
                     base::format_size(capacity_), base::format_size(room));
}

std::optional<LinkPass> LinksJob::plan_pass(const std::string& memory, std::int64_t rail) {
  std::map<int, RailPortRow> by_rank;
  for (const RailPortRow& port : ports_) {
    const std::int64_t driver = memory == word::kGpu ? port.gpu_rank : port.host_rank;
    if (port.rail == rail && driver >= 0) by_rank[static_cast<int>(driver)] = port;
  }
  const auto skip = [&](const std::string& reason) {
    session_->skip(link_probe(memory, rail), reason);
    return std::nullopt;
  };
  const auto up = std::count_if(ports_.begin(), ports_.end(), [&](const auto& port) {
    return port.rail == rail && record::is_up(port.state);
  });
  if (up < 2) return skip("it is up on only one node");
  if (by_rank.size() < 2) {
    return skip(fmt::format(
        "a rank can be pinned to one NIC only, so start {} on each node, or choose ports with --nics",
        base::counted(static_cast<std::size_t>(rails_), "rank")));
  }
  LinkPass pass{memory};
  for (const auto& [rank, port] : by_rank) {
    pass.drivers.push_back(rank);
    pass.ports.push_back(port);
  }
  pass.group = transport::Group(pass.drivers, world_->rank());
  const int nodes = static_cast<int>(pass.drivers.size());
  const double passes = static_cast<double>(rails_) * (gpu_ && request_.from_host ? 2 : 1);
  const bool all_fit =
      nodes <= kMostNodesForAllPairs && passes * transport::round_count(nodes) * kShortestRound < request_.time;
  pass.rounds = transport::spread_rounds(nodes);
  if (request_.pairs == LinksRequest::Pairs::sparse ||
      (request_.pairs == LinksRequest::Pairs::automatic && !all_fit))
    pass.rounds = transport::sparse_rounds(nodes);
  if (pass.drivers.size() <= request_.all_pairs_up_to) pass.rounds = transport::spread_rounds(nodes);

  const bool plain = pass.ports.front().rdma == 0;
  // With one rail and no other port, MPI has no choice.
  const bool only_port = world_->on_root([&] {
    return std::string(session_->record().ports.rows() == ports_.size() && rails_ == 1 ? "yes" : "");
  }) == "yes";
  pass.path = memory == word::kGpu ? "nccl" : plain && !only_port ? "tcp" : "mpi";
  if (plain) check_reach(pass, only_port);
  add_dead_for_mpi(world_->paths(), pass);
  if (memory == word::kGpu && !pass.dead.empty()) return skip("NCCL would hang on the paths that are dead");
  return pass;
}

void LinksJob::check_reach(LinkPass& pass, bool only_port) {
  std::set<int> partners;
  for (const int round : pass.group.ranks.empty() ? std::vector<int>{} : pass.rounds) {
    if (const int place = transport::partner_in(round, pass.group.place, pass.group.size()); place >= 0)
      partners.insert(pass.drivers[static_cast<std::size_t>(place)]);
  }
  // What the first check found dead on this port need not be waited for again.
  std::map<std::string, int> ranks;
  for (std::size_t place = 0; place < pass.ports.size(); ++place)
    ranks[pass.ports[place].host] = pass.drivers[place];
  DeadPairs known;
  for (const record::SilentPairRow& pair : world_->paths().silent) {
    if (pair.nic != pass.ports.front().nic || !ranks.contains(pair.source) || !ranks.contains(pair.target))
      continue;
    known.insert(std::minmax(ranks[pair.source], ranks[pair.target]));
  }
  std::erase_if(partners, [&](int partner) {
    return known.contains({std::min(partner, world_->rank()), std::max(partner, world_->rank())});
  });
  pass.dead = find_dead_pairs(*world_, pass.group, partners, pass.group.ranks.empty() ? "" : pass.own().nic);
  pass.dead.merge(known);
  DeadPairs pairs;
  for (const int round : pass.rounds) {
    for (int place = 0; place < std::ssize(pass.drivers); ++place) {
      if (const int other = transport::partner_in(round, place, static_cast<int>(pass.drivers.size()));
          other > place)
        pairs.emplace(place, other);
    }
  }
  std::map<std::string, std::int64_t> asked;
  for (const auto& [one, other] : pairs) {
    for (const int place : {one, other}) ++asked[pass.ports[static_cast<std::size_t>(place)].host];
  }
  // If MPI works on the only port and no echo came at all, a firewall stops UDP.
  if (pass.dead.size() == pairs.size() && only_port) pass.dead.clear();
  const auto host_of = [&](int rank) {
    return pass
        .ports[static_cast<std::size_t>(std::lower_bound(pass.drivers.begin(), pass.drivers.end(), rank) -
                                        pass.drivers.begin())]
        .host;
  };
  if (pass.memory == word::kGpu && request_.from_host) return;
  for (RailPortRow& port : ports_) {
    if (port.rail == pass.ports.front().rail) port.partners_asked = asked[port.host];
  }
  for (const auto& [one, other] : pass.dead)
    dead_.push_back({.rail = pass.ports.front().rail, .source = host_of(one), .target = host_of(other)});
}

const transport::Buffers& LinksJob::buffers_for(const LinkPass& pass) {
  transport::Buffers& buffers = buffers_[pass.memory];
  if (!pass.group.ranks.empty() && !buffers.send)
    buffers = transport::Buffers::allocate(*world_, pass.memory == word::kGpu ? *gpu_ : *host_, capacity_);
  return buffers;
}

void LinksJob::connect_host_wires(std::vector<LinkPass>& passes) {
  for (LinkPass& pass : passes) {
    const std::string nic = pass.group.ranks.empty() ? "" : pass.own().nic;
    if (pass.path == "mpi") pass.wire = transport::open_mpi_wire(*world_, pass.group, buffers_for(pass));
    if (pass.path == "tcp")
      pass.wire = transport::connect_tcp_wire(*world_, pass.group, buffers_for(pass), nic,
                                              world::interface_addresses()[nic]);
  }
}

void LinksJob::connect_gpu_wires(std::vector<LinkPass>& passes) {
  if (std::none_of(passes.begin(), passes.end(), [](const LinkPass& pass) { return pass.path == "nccl"; }))
    return;
  // No rank is on two rails, so all connect at once.
  LinkPass none{word::kGpu};
  const auto found = std::find_if(passes.begin(), passes.end(), [](const LinkPass& pass) {
    return pass.path == "nccl" && !pass.group.ranks.empty();
  });
  LinkPass& own = found != passes.end() ? *found : none;
  if (found != passes.end()) pin_nccl(own.own());
  tap_.emplace(request_.console);
  session_->record().environment.merge(transport::describe_nccl(*world_));
  own.wire = transport::connect_nccl_wire(*world_, own.group, buffers_for(own));
}

void LinksJob::attempt(const std::string& name, const std::string& step,
                       const std::function<session::Result(base::Seconds)>& probe) {
  const base::Seconds left = 0.95 * request_.time - session_->agreed_elapsed();
  const base::Seconds share = left / std::max(probes_left_--, 1);
  session_->record().probe(name).reason = left > kShortestRound ? "" : "--time ran out";
  if (left > kShortestRound) session_->measure(name, step, [&] { return probe(share); });
}

void LinksJob::measure(const std::vector<LinkPass>& passes, const std::string& memory) {
  const LinkPass* to_load = nullptr;
  for (const LinkPass& pass : passes) {
    if (pass.memory != memory) continue;
    const RailPortRow& port = pass.ports.front();
    attempt(link_probe(memory, port.rail), fmt::format("timing {} from {} memory", port.nic, memory),
            [&](base::Seconds time) {
              return measure_pairs(*session_, pass, time,
                                   {capacity_, request_.size ? std::nullopt : std::optional(time)});
            });
    if (request_.loaded && to_load == nullptr && pass.dead.empty() && world_->paths().dead.empty() &&
        pass.drivers.size() >= kLeastLoadedNodes)
      to_load = &pass;
  }
  if (to_load == nullptr) return;
  attempt(loaded_probe(memory), fmt::format("loading the fabric from {} memory", memory),
          [&](base::Seconds time) {
            return measure_under_load(*world_, *to_load, time, capacity_, [&](const transport::Group& group) {
              return (memory == word::kGpu ? transport::connect_nccl_backend : transport::connect_mpi_backend)(
                  *world_, group, buffers_[memory]);
            });
          });
}

}  // namespace stallmap::links
