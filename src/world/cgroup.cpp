#include "world/cgroup.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace stallmap::world {
namespace {

bool lists(const std::string& commas, const std::string& word) {
  const auto words = base::split(commas, ',');
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// The process's cgroup in the v1 hierarchy of `controller`, or in the v2 hierarchy if that is empty.
std::optional<std::string> own_cgroup(const std::string& membership, const std::string& controller) {
  for (const std::string& line : base::split(membership, '\n')) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (controller.empty() ? controllers.empty() : lists(controllers, controller))
      return line.substr(second + 1);
  }
  return std::nullopt;
}

/// The folders of the process's cgroup and of all its visible ancestors.
std::vector<std::string> folders(const std::string& membership, const std::string& mounts,
                                 const std::string& controller) {
  std::vector<std::string> found;
  for (const std::string& line : base::split(mounts, '\n')) {
    const auto fields = base::split(line, ' ');
    const auto dash = std::find(fields.begin(), fields.end(), "-");
    if (fields.size() < 5 || fields.end() - dash < 4) continue;
    const bool version2 = dash[1] == "cgroup2";
    if (!version2 && !(dash[1] == "cgroup" && lists(dash[3], controller))) continue;
    // In a container the mount shows only a subtree.
    const std::string subtree = fields[3] == "/" ? "" : fields[3];
    const auto own = own_cgroup(membership, version2 ? "" : controller);
    if (!own || !(*own + '/').starts_with(subtree + '/')) continue;
    found.push_back(fields[4]);
    for (const std::string& name : base::split(own->substr(subtree.size()), '/')) {
      if (!name.empty()) found.push_back(found.back() + "/" + name);
    }
  }
  return found;
}

/// 0 for "max" and for a file that is not there.
double number_in(const std::string& path) {
  return std::strtod(base::read_kernel_file(path).c_str(), nullptr);
}

double cpu_limit(const std::string& folder) {
  const auto fields = base::split(base::read_kernel_file(folder + "/cpu.max"), ' ');
  if (fields.size() == 2)
    return std::strtod(fields[0].c_str(), nullptr) / std::strtod(fields[1].c_str(), nullptr);
  const double quota = number_in(folder + "/cpu.cfs_quota_us");
  return quota > 0 ? quota / number_in(folder + "/cpu.cfs_period_us") : 0;
}

double memory_limit(const std::string& folder) {
  const double bytes =
      std::max(number_in(folder + "/memory.max"), number_in(folder + "/memory.limit_in_bytes"));
  return bytes < 0x1p60 ? bytes : 0;  // v1 writes "no limit" as a huge number
}

std::optional<CgroupLimit> tightest(const std::vector<std::string>& folders,
                                    const std::function<double(const std::string&)>& limit_in) {
  std::optional<CgroupLimit> best;
  for (const std::string& folder : folders) {
    const double amount = limit_in(folder);
    if (amount > 0 && (!best || amount < best->amount)) best = CgroupLimit{amount, folder};
  }
  return best;
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::string& membership, const std::string& mounts) {
  return {tightest(folders(membership, mounts, "cpu"), cpu_limit),
          tightest(folders(membership, mounts, "memory"), memory_limit)};
}

CgroupLimits read_cgroup_limits() {
  return read_cgroup_limits(base::read_kernel_file("/proc/self/cgroup"),
                            base::read_start("/proc/self/mountinfo", base::kMiB).value_or(""));
}

}  // namespace stallmap::world
