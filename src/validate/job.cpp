#include "validate/job.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <filesystem>

#include "base/host_list.hpp"
#include "collectives/links/links.hpp"
#include "collectives/peer/peer.hpp"
#include "compare/compare.hpp"
#include "gpu/gpu.hpp"
#include "health/survey.hpp"
#include "validate/probes.hpp"
#include "world/reachability.hpp"

namespace stallmap::validate {
namespace {

using namespace std::chrono_literals;
namespace name = validate_probe;

links::LinksRequest links_request(const Request& request) {
  return {.time = request.time + request.soak,
          .nics = request.nics,
          .device = request.device,
          .console = request.console,
          .signs_off = true};
}

}  // namespace

ValidateJob::ValidateJob(session::Session& session, Request request)
    : session_(&session),
      world_(&session.world()),
      request_(std::move(request)),
      end_(0.96 * request_.time + request_.soak - 100ms),
      links_(session, links_request(request_)) {}

base::Seconds ValidateJob::after_share(double share) const {
  const base::Seconds now = elapsed();
  return now + share * (end_ - now);
}

void ValidateJob::restore_settings() {
  record::Attributes& settings = session_->record().settings;
  settings["time_seconds"] = (request_.time + request_.soak).count();
  if (record::text_of(settings, "device") != "simulated")
    settings["device"] = choice_.cuda ? "cuda" : "emulated";
  settings["device_caveat"] = choice_.caveat;
  session_->set_total_time(request_.time + request_.soak);
}

std::string ValidateJob::begin() {
  const std::string problem = links_.begin();
  placement_ = links_.placement();
  world_->agree("looking at the nodes", [&] {
    choice_ = links_.device_choice();
    if (placement_.nodes > 1 && !request_.nics.empty() && !problem.empty()) throw base::UsageError(problem);
    world_->on_root([&] {
      const auto nodes = record::from_table<record::NodeRow>(session_->record().nodes);
      const std::vector<std::string> changed =
          base::expand_hosts(record::text_of(session_->record().settings, "changed"));
      if (!changed.empty() && std::ranges::none_of(nodes, [&](const record::NodeRow& node) {
            return std::ranges::count(changed, node.host) > 0;
          }))
        throw base::UsageError("--changed names none of the job's nodes");
      return std::string();
    });
  });
  restore_settings();
  return placement_.nodes == 1 && links_.unknown_nic().empty() ? "the job has one node" : problem;
}

std::vector<record::Finding> ValidateJob::dry_run() {
  const std::string problem = begin();
  std::string unreadable;
  try {
    if (!request_.data.empty()) check_storage(*world_, request_.data);
  } catch (const base::UsageError& error) {
    unreadable = error.what();
  }
  for (const std::string& theirs : world_->all_gather(unreadable)) {
    if (!theirs.empty()) return session::refusal("data_unusable", theirs);
  }
  if (problem.empty()) return {};
  return {{.kind = "not_tested",
           .severity = record::Severity::warn,
           .text = "The links would not be tested: " + problem + ".",
           .part = record::Part::measurement,
           .scope = record::Scope::job}};
}

void ValidateJob::open_rails() {
  session_->record().settings["links_from_gpus"] = std::int64_t{links_.has_gpu() ? 1 : 0};
  // Only NCCL can drive EFA and Slingshot. Elsewhere the collectives show what it makes of the rails.
  std::vector<std::string> memories{links::link_word::kHost};
  if (links_.has_gpu()) {
    links_.tap_nccl();
    memories.emplace_back(links_.ports().front().fabric.empty() ? links::link_word::kGpuDirect
                                                                : links::link_word::kGpu);
  }
  session_->prepare("checking the paths", [&] {
    for (const std::string& memory : memories)
      std::ranges::copy(links_.rails().open(memory), std::back_inserter(passes_));
  });
}

void ValidateJob::test_rails(base::Seconds spare_until, base::Seconds until, std::int64_t cycle) {
  for (std::size_t done = 0; done < passes_.size(); ++done) {
    // Each later rail keeps half its share, however many retests this one needs.
    const base::Seconds now = elapsed();
    const auto left = static_cast<double>(passes_.size() - done);
    const RailTimes times{now + (spare_until - now) / left, until - (until - now) * (left - 1) / left / 2};
    link_rate_ = std::fmax(
        link_rate_, measure_rail(*session_, links_.rails(), *passes_[done], links_.capacity(), times, cycle));
  }
  inventory_->read_pcie_links();
}

std::int64_t ValidateJob::soak() {
  std::int64_t cycle = 0;
  const base::Seconds until = elapsed() + request_.soak;
  const base::Seconds length = std::clamp<base::Seconds>(request_.soak / 4, 2s, 120s);
  for (base::Seconds now = elapsed(); until - now > length / 2; now = elapsed(), ++cycle) {
    const base::Seconds end = std::min(now + length, until);
    session_->measure(name::kHeat, "loading the GPUs and the fabric",
                      [&] { return groups_->load(now + 0.75 * (end - now), cycle); });
    test_rails({}, until + (end_ - until) / 4, cycle);
    session_->prepare("reading the counters", [&] { inventory_->store(); });
  }
  return cycle;
}

void ValidateJob::test_gpus(double gpu_share) {
  const auto skip = [&](const char* probe, const std::string& why) { session_->skip(probe, why); };
  const std::string no_time = "--time is too short";
  if (const base::Seconds until = after_share(choice_.cuda ? gpu_share : 0.08); until - elapsed() > 3s) {
    gpu_job_
        .emplace(*session_,
                 gpu::Request{choice_.cuda ? session::DeviceWish::cuda : session::DeviceWish::emulated,
                              std::max<base::Seconds>(until, 5s), false, gpu::Request::Purpose::sign_off})
        .run();
    gpu_job_.reset();
  } else {
    skip(gpu::gpu_probe::kHardware, choice_.cuda ? no_time : "there is no GPU");
  }
  if (const base::Seconds until = after_share(gpu_share); choice_.cuda && 0.95 * until - elapsed() > 1.5s) {
    peer_job_
        .emplace(*session_,
                 peer::PeerRequest{until, {}, std::nullopt, true, peer::PeerRequest::Purpose::sign_off})
        .run();
  } else {
    skip(peer::peer_probe::kPaths, choice_.cuda ? no_time : "there is no GPU");
  }
  restore_settings();
}

void ValidateJob::run() {
  // For the drain reasons.
  if (world_->is_root())
    session_->record().settings["results_file"] = std::filesystem::absolute(session_->output_path()).string();
  const std::string no_links = begin();
  if (!request_.data.empty())
    world_->agree("looking at the data", [&] { check_storage(*world_, request_.data); });
  const world::Reachability& paths = world_->paths();
  session_->store(
      name::kReach,
      {"udp",
       {{"coverage", paths.coverage},
        {"beside_mpi", std::int64_t{paths.beside_mpi ? 1 : 0}},
        {"no_links", no_links}},
       {{"silent", record::to_table(world_->is_root() ? paths.silent : decltype(paths.silent){})}}});
  session_->prepare("taking the inventory",
                    [&] { inventory_.emplace(*session_, placement_, links_.ports(), choice_); });
  health::store_survey(*session_, placement_, request_.device != session::DeviceWish::emulated);
  if (no_links.empty()) open_rails();
  session_->measure(name::kCpu, "timing the CPUs", [&] {
    return measure_cpus(*world_, placement_, compare::Losses(session_->record().settings).cpu);
  });

  const auto open_groups = [&] {
    session_->prepare("connecting the devices", [&] {
      device_ = session::open_device(*session_, choice_, placement_);
      groups_.emplace(*session_, *device_, choice_.cuda,
                      [this] { return !passes_.empty() && links_.rails().finds_new_faults(); });
    });
    restore_settings();
  };
  std::int64_t cycle = 0;
  if (request_.soak > 0s) {
    open_groups();
    cycle = soak();
  }
  // After a soak the GPUs are still hot. Otherwise the links come first, since they are what a rack change
  // breaks.
  if (cycle > 0) test_gpus(0.3);
  const double others = (choice_.cuda && cycle == 0 ? 0.35 : 0) + (request_.data.empty() ? 0 : 0.15);
  test_rails(after_share(0.75 - others), after_share(0.95 - others), cycle);
  if (cycle == 0) test_gpus(0.45);
  if (request_.data.empty()) {
    session_->skip(name::kStorage, "no --data was given, so there was no folder to read");
  } else if (const base::Seconds time = after_share(0.5) - elapsed(); time > 300ms) {
    session_->measure(name::kStorage, "reading the data",
                      [&] { return measure_storage(*session_, request_.data, time); });
  } else {
    session_->skip(name::kStorage, "--time is too short");
  }
  // The other jobs have gathered the ranks again, so the device is noted anew.
  if (!groups_) open_groups();
  session_->record().ranks = world_->gather(record::to_table(std::vector{placement_.rank}));
  if (world_->size() == 1) {
    session_->skip(name::kCollectives, "the job has one rank");
  } else {
    session_->prepare("reading the counters", [&] { inventory_->store(); });
    session_->measure(name::kCollectives, "timing collectives",
                      [&] { return groups_->measure_collectives(link_rate_, end_); });
  }
  session_->prepare("closing the connections", [&] {
    inventory_->store();
    links_.store_transports();
    groups_->close();
    if (!passes_.empty()) links_.rails().close();
  });
}

}  // namespace stallmap::validate
