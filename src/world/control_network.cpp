#include "world/control_network.hpp"

#include <sys/resource.h>

#include "record/packing.hpp"
#include "world/tags.hpp"
#include "world/world.hpp"

namespace stallmap::world {
namespace {

/// For a connection to be made, on nodes that may be busy.
constexpr base::Seconds kTrialTime = std::chrono::seconds(3);

/// With no `nic`, those of all interfaces.
void mark_dead(Reachability& paths, const std::string& nic) {
  paths.dead.clear();
  for (const record::SilentPairRow& pair : paths.silent) {
    if (nic.empty() || pair.nic == nic)
      paths.dead.insert({{pair.source, pair.target}, {pair.target, pair.source}});
  }
}

bool hears_neighbours(World& world, ControlLine& line, const Route& route, std::size_t trial) {
  std::set<int> awaited(route.children.begin(), route.children.end());
  if (route.parent >= 0) awaited.insert(route.parent);
  for (const int rank : awaited) line.send(rank, tag::kTrial, record::pack(trial));
  const base::TimePoint end = base::now() + std::min(kTrialTime, world.timeout() / 2);
  const auto works = [&] { return awaited.empty() && line.flushed(); };
  world.wait("a TCP connection", WaitOn::peers, [&] {
    const std::optional<Message> heard = line.receive(tag::kTrial);
    if (heard && heard->body == record::pack(trial)) awaited.erase(heard->source);
    return base::Poll{.done = works() || base::now() > end, .advanced = heard.has_value(), .slack = 0.125};
  });
  return works();
}

}  // namespace

std::vector<std::string> outward_names(const std::vector<Interface>& interfaces) {
  std::vector<std::string> names;
  for (const Interface& nic : interfaces) {
    if (!nic.internal) names.push_back(nic.name);
  }
  return names;
}

void find_control_network(World& world, ControlLine& line, const LineOffers& offers, Reachability& paths,
                          const std::function<std::vector<std::string>(const std::string&)>& share) {
  const std::vector<Interface> own = list_interfaces();
  const std::vector<std::string> names = outward_names(own);
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const bool able = !names.empty() && (!world.is_root() || files.rlim_cur > 2 * offers.contacts.size() + 256);
  for (std::size_t place = 0; place < std::min(offers.roots_nics.size(), Contact::kMostAddresses); ++place) {
    mark_dead(paths, offers.roots_nics[place]);
    std::vector<Endpoint> peers;
    for (const std::string& packed : offers.contacts) {
      const std::vector<Endpoint> theirs = Contact::unpack(packed, world.host(), own).endpoints;
      peers.push_back(theirs.empty() ? Endpoint{} : theirs[std::min(place, theirs.size() - 1)]);
    }
    line.set_peers(std::move(peers));
    const Route route =
        paths.dead.empty() ? Route::balanced(world.rank(), world.size()) : paths.route(world.rank());
    const std::vector<std::string> outcomes =
        share(hears_neighbours(world, line, route, place) && able ? "yes" : "");
    if (std::ranges::count(outcomes, "") > 0) continue;
    paths.control_nic = names[std::min(place, names.size() - 1)];
    return;
  }
  mark_dead(paths, "");
}

}  // namespace stallmap::world
