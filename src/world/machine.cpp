#include "world/machine.hpp"

#include <hwloc/linux.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <set>

#include "base/aligned_buffer.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "world/hardware_tree.hpp"

namespace stallmap::world {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

HardwareTree load_topology() {
  HardwareTree topology = load_hardware_tree(PciDevices::without);
  if (!topology) throw base::MeasurementError("hwloc cannot read this node's topology");
  return topology;
}

/// HBM and CXL memory are further nodes of the same CPUs, which Linux numbers after the ordinary ones.
int numa_node_of(hwloc_obj_t cpu) {
  return hwloc_bitmap_first(cpu->nodeset);
}

std::vector<hwloc_obj_t> touching(const HardwareTree& topology, hwloc_obj_type_t type, const Bitmap& cpus) {
  std::vector<hwloc_obj_t> objects;
  for (hwloc_obj_t object = nullptr;
       (object = hwloc_get_next_obj_by_type(topology.get(), type, object)) != nullptr;) {
    if (hwloc_bitmap_intersects(object->cpuset, cpus.get()) != 0) objects.push_back(object);
  }
  return objects;
}

}  // namespace

Machine inspect_machine() {
  const HardwareTree topology = load_topology();
  const Bitmap bound(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  // Where a site caches the tree in HWLOC_XMLFILE, hwloc_get_cpubind() does not ask the kernel.
  if (hwloc_linux_get_tid_cpubind(topology.get(), 0, bound.get()) != 0) {
    hwloc_bitmap_copy(bound.get(), hwloc_topology_get_allowed_cpuset(topology.get()));
  }

  Machine machine;
  std::set<int> numa_nodes;
  for (hwloc_obj_t cpu : touching(topology, HWLOC_OBJ_PU, bound)) {
    machine.cpus.push_back(static_cast<int>(cpu->os_index));
    numa_nodes.insert(numa_node_of(cpu));
  }
  std::array<char, 4096> list{};
  hwloc_bitmap_list_snprintf(list.data(), list.size(), bound.get());
  machine.binding.cpu_list = list.data();
  machine.binding.cores = std::ssize(touching(topology, HWLOC_OBJ_CORE, bound));
  if (numa_nodes.size() == 1) machine.binding.numa_node = *numa_nodes.begin();

  machine.node.cpus = hwloc_get_nbobjs_by_type(topology.get(), HWLOC_OBJ_PU);
  machine.node.cores = hwloc_get_nbobjs_by_type(topology.get(), HWLOC_OBJ_CORE);
  machine.node.numa_nodes = hwloc_get_nbobjs_by_type(topology.get(), HWLOC_OBJ_NUMANODE);
  machine.node.memory_bytes = ::sysconf(_SC_PHYS_PAGES) * static_cast<std::int64_t>(base::page_size());
  if (hwloc_obj_t package = hwloc_get_obj_by_type(topology.get(), HWLOC_OBJ_PACKAGE, 0)) {
    if (const char* model = hwloc_obj_get_info_by_name(package, "CPUModel"))
      machine.node.cpu_model = base::trim(model);
  }
  if (utsname system{}; ::uname(&system) == 0) machine.node.kernel = system.release;
  return machine;
}

std::vector<CpuPlace> locate_cpus(const std::vector<int>& cpus) {
  const HardwareTree topology = load_topology();
  std::vector<CpuPlace> places;
  for (const int cpu : cpus) {
    CpuPlace& place = places.emplace_back(CpuPlace{cpu});
    hwloc_obj_t object = hwloc_get_pu_obj_by_os_index(topology.get(), static_cast<unsigned>(cpu));
    if (object != nullptr) place.numa_node = std::max(numa_node_of(object), 0);
    for (; object != nullptr; object = object->parent) {
      if (hwloc_obj_type_is_dcache(object->type) == 0) continue;
      place.cache_bytes = object->attr->cache.size;
      place.cache_sharers = static_cast<std::size_t>(hwloc_bitmap_weight(object->cpuset));
    }
  }
  return places;
}

void bind_this_thread(const std::vector<int>& cpus) {
  // One cpu_set_t holds only 1,024 CPUs.
  std::vector<cpu_set_t> mask(8);
  const std::size_t size = mask.size() * sizeof(cpu_set_t);
  for (const int cpu : cpus) CPU_SET_S(static_cast<std::size_t>(cpu), size, mask.data());
  if (::sched_setaffinity(0, size, mask.data()) != 0)
    throw base::MeasurementError("cannot bind a thread to its CPUs: " + base::errno_text(errno));
}

void wake_promptly() {
  // The default slack of 50 us would be added to every step.
  ::prctl(PR_SET_TIMERSLACK, 1000UL);
  // From Linux 6.12 a thread may ask for a short time slice, which lets it preempt others when it wakes. Older
  // kernels ignore the request. Older C libraries declare neither the call nor its argument.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t slice_ns, deadline, period;
  } wish{};
  if (::syscall(SYS_sched_getattr, 0, &wish, sizeof wish, 0) != 0 || wish.policy != SCHED_OTHER ||
      wish.nice < 0)
    return;
  wish.flags = 1;  // SCHED_FLAG_RESET_ON_FORK: new threads get the usual slice
  wish.slice_ns = 100'000;
  ::syscall(SYS_sched_setattr, 0, &wish, 0);
}

}  // namespace stallmap::world
