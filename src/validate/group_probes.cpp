#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "base/statistics.hpp"
#include "compare/compare.hpp"
#include "record/figures.hpp"
#include "record/inventory_rows.hpp"
#include "record/packing.hpp"
#include "record/record.hpp"
#include "site/site.hpp"
#include "validate/probes.hpp"
#include "world/reachability.hpp"

namespace stallmap::validate {
namespace {

constexpr transport::Grouping kDomain{transport::Grouping::Kind::node};

}  // namespace

GroupProbes::GroupProbes(session::Session& session, device::Device& device)
    : session_(&session),
      world_(&session.world()),
      device_(&device),
      traffic_(1),
      communicator_(device.emulated() ? transport::connect_ring(*world_)
                                      : transport::connect_nccl(*world_, false)) {
  session.record().environment.merge(communicator_->libraries());
}

GroupProbes::Scope GroupProbes::scope_of(bool whole_job) {
  const std::string plan = world_->on_root([&] {
    std::map<std::string, std::string> leaves =
        whole_job ? std::map<std::string, std::string>{} : site::leaves_of(session_->record());
    std::set<std::string> broken;
    for (const auto& [one, other] : world_->paths().dead) {
      if (leaves[one] == leaves[other]) broken.insert(leaves[one]);
    }
    std::string bytes;
    for (const record::NodeRow& node : record::from_table<record::NodeRow>(session_->record().nodes))
      bytes += record::pack_text(node.host) + record::pack_text(leaves[node.host]) +
               record::pack(!broken.contains(leaves[node.host]) && (whole_job || !leaves[node.host].empty()));
    return bytes;
  });
  for (record::Unpacker fields(plan);;) {
    const bool own = fields.take_text() == world_->host();
    const std::string leaf(fields.take_text());
    const bool alive = fields.take<bool>();
    if (own) return {leaf, alive ? "leaf " + leaf : fmt::format("rank {}", world_->rank()), alive};
  }
}

base::Bytes GroupProbes::size_for(base::Collective collective, double link_rate) {
  const double room =
      world_->min(static_cast<double>(device_->free_bytes())) / (device_->emulated() ? 512 : 16);
  const double wanted =
      std::clamp(std::fmin(link_rate * 0.03, room), 65536.0, device_->emulated() ? 0x1p25 : 0x1p30);
  return record::Unpacker(world_->on_root([&] {
           // A size that the baseline has can be compared with it.
           auto size = std::bit_floor(static_cast<base::Bytes>(wanted));
           double distance = 2;
           for (const record::MetricRow& row : record::stored_rows<record::MetricRow>(
                    session_->record(), compare::kBaselineProbe, "metrics")) {
             const double own = std::abs(std::log2(static_cast<double>(row.bytes) / wanted));
             if (row.name == record::collective_metric(name_of(collective), world_->size()) && own < distance)
               std::tie(size, distance) = std::pair(static_cast<base::Bytes>(row.bytes), own);
           }
           return record::pack(size);
         }))
      .take<base::Bytes>();
}

GroupTimeRow GroupProbes::time_one(base::Collective collective, const Scope& scope, base::Bytes bytes) {
  auto& traffic = traffic_.emplace_back(std::make_unique<transport::StepTraffic>(
      *world_, *device_, std::vector<transport::StepCollective>{{collective, bytes, kDomain, false}},
      scope.domain));
  traffic->join(*communicator_);
  GroupTimeRow row{
      .collective = name_of(collective), .leaf = scope.leaf, .bytes = static_cast<std::int64_t>(bytes)};
  // The first makes the connections.
  for (int repeat = 0; repeat < 3; ++repeat) {
    world_->barrier();
    const base::Stopwatch watch;
    traffic->start(*communicator_, 0, false, nullptr);
    world_->wait("a collective", world::WaitOn::peers, [&] { return communicator_->poll(); });
    const double own = watch.wall().count();
    double slowest = 0;
    std::set<std::string> hosts;
    row.ranks = 0;
    for (const std::string& reply : world_->all_gather(record::pack_text(scope.leaf) +
                                                       record::pack_text(world_->host()) + record::pack(own))) {
      record::Unpacker fields(reply);
      if (fields.take_text() != scope.leaf) continue;
      hosts.emplace(fields.take_text());
      slowest = std::max(slowest, fields.take<double>());
      ++row.ranks;
    }
    row.nodes = std::ssize(hosts);
    if (repeat > 0 && scope.alive) row.seconds = std::fmin(row.seconds, slowest);
  }
  traffic->verify();
  traffic_.pop_back();
  return row;
}

session::Result GroupProbes::measure_collectives(double link_rate, base::Seconds until) {
  std::vector<GroupTimeRow> rows;
  const bool one_leaf = world_->on_root([&] {
    std::set<std::string> leaves;
    for (const auto& entry : site::leaves_of(session_->record())) leaves.insert(entry.second);
    return std::string(leaves.size() < 2 ? "yes" : "");
  }) == "yes";
  for (const base::Collective collective : {base::Collective::all_reduce, base::Collective::alltoall}) {
    const base::Bytes bytes = size_for(collective, link_rate);
    for (const bool whole_job : {true, false}) {
      if ((one_leaf && !whole_job) || session_->agreed_elapsed() > until) continue;
      const Scope scope = scope_of(whole_job);
      const std::vector<std::string> leaves = world_->all_gather(scope.leaf);
      const GroupTimeRow row = time_one(collective, scope, bytes);
      const bool leads = std::find(leaves.begin(), leaves.end(), scope.leaf) - leaves.begin() == world_->rank();
      if (leads && (whole_job || !scope.leaf.empty())) rows.push_back(row);
    }
  }
  return {communicator_->backend(), {}, {{"groups", record::to_table(rows)}}};
}

session::Result GroupProbes::load(base::Seconds until, std::int64_t cycle) {
  constexpr base::Seconds kStep = std::chrono::milliseconds(100);
  const auto step = [&](bool with_traffic) {
    const device::Event* done = nullptr;
    for (std::size_t bucket = 0; bucket < traffic_[0]->buckets(); ++bucket) {
      done = &trainer_->compute_until(bucket);
      if (with_traffic) traffic_[0]->start(*communicator_, bucket, true, done);
    }
    world_->wait("the GPU", world::WaitOn::this_rank,
                 [&] { return done->poll().while_serving(communicator_->poll()); });
    world_->wait("the all-reduce", world::WaitOn::peers, [&] { return communicator_->poll(); });
    return trainer_->finish_step().compute.count();
  };
  if (!trainer_) {
    const auto bytes = static_cast<base::Bytes>(std::min(
        world_->min(static_cast<double>(device_->free_bytes())) / 16, device_->emulated() ? 0x1p20 : 0x1p30));
    traffic_[0] = std::make_unique<transport::StepTraffic>(
        *world_, *device_,
        std::vector<transport::StepCollective>{{base::Collective::all_reduce, bytes, kDomain}},
        scope_of(world_->paths().dead.empty()).domain);
    traffic_[0]->join(*communicator_);
    trainer_ = device_->make_trainer(4096, traffic_[0]->buckets());
    device::WorkSizer sizer(kStep);
    for (trainer_->set_work(sizer.work()); !device_->emulated() && !sizer.settled();
         trainer_->set_work(sizer.work())) {
      step(false);  // cuBLAS loads its kernel
      sizer.observe(base::Seconds(world_->low_median(step(false))));
    }
    load_began_ = base::now();
  }
  std::vector<double> times;
  do {
    times.push_back(step(true));
  } while (session_->agreed_elapsed() < until);
  traffic_[0]->verify();
  traffic_[0]->clear();
  times.erase(times.begin(), times.begin() + std::ssize(times) / 2);
  if (heat_.size() == 256) heat_.erase(heat_.begin() + 1);
  heat_.push_back({.rank = world_->rank(),
                   .cycle = cycle,
                   .load_seconds = (base::now() - load_began_.value()).count(),
                   .compute_seconds = base::low_median(times)});
  return {communicator_->backend(), {}, {{"steps", record::to_table(heat_)}}};
}

}  // namespace stallmap::validate
