#include "simulated/cudart/allocations.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "simulated/cudart/context.hpp"

namespace stallmap::simulated {
namespace {

struct Table {
  std::mutex mutex;
  std::map<const void*, Allocation> by_base;
};

int protection_key() {
  static const int key = ::pkey_alloc(0, PKEY_DISABLE_ACCESS);
  return key;
}

}  // namespace

bool Allocation::holds(const void* pointer, std::size_t bytes) const {
  const auto* first = static_cast<const std::byte*>(pointer);
  return first >= base && first < base + size && bytes <= static_cast<std::size_t>(base + size - first);
}

void add_allocation(const Allocation& allocation) {
  const std::lock_guard lock(forever<Table>().mutex);
  forever<Table>().by_base.insert_or_assign(allocation.base, allocation);
}

void remove_allocation(const void* base) {
  const std::lock_guard lock(forever<Table>().mutex);
  forever<Table>().by_base.erase(base);
}

std::optional<Allocation> find_allocation(const void* pointer) {
  auto& table = forever<Table>();
  const std::lock_guard lock(table.mutex);
  auto after = table.by_base.upper_bound(pointer);
  if (after == table.by_base.begin() || !(--after)->second.holds(pointer, 0)) return std::nullopt;
  return after->second;
}

bool overlaps_allocation(const void* pointer, std::size_t size) {
  if (find_allocation(pointer)) return true;
  auto& table = forever<Table>();
  const std::lock_guard lock(table.mutex);
  return table.by_base.lower_bound(pointer) !=
         table.by_base.lower_bound(static_cast<const std::byte*>(pointer) + size);
}

std::size_t memory_in_use(int gpu) {
  const std::lock_guard lock(forever<Table>().mutex);
  std::size_t bytes = 0;
  for (const auto& [base, allocation] : forever<Table>().by_base) {
    if (allocation.kind == Allocation::Kind::device && allocation.gpu == gpu) bytes += allocation.size;
  }
  return bytes;
}

int make_device_file(std::size_t size) {
  const int file = ::memfd_create("simulated GPU memory", MFD_CLOEXEC);
  const std::vector<unsigned char> nans(std::min(size, std::size_t{1} << 20U), 0xff);
  for (std::size_t done = 0; done < size;) {
    const ssize_t written = ::write(file, nans.data(), std::min(nans.size(), size - done));
    if (written <= 0) {
      ::close(file);
      throw Failure{cudaErrorMemoryAllocation};
    }
    done += static_cast<std::size_t>(written);
  }
  return file;
}

std::byte* map_device_file(int file, std::size_t size, void* address) {
  constexpr int kBoth = PROT_READ | PROT_WRITE;
  void* base =
      ::mmap(address, size, kBoth, MAP_SHARED | MAP_POPULATE | (address != nullptr ? MAP_FIXED : 0), file, 0);
  if (base == MAP_FAILED) throw Failure{cudaErrorMemoryAllocation};
  if (protection_key() >= 0) ::pkey_mprotect(base, size, kBoth, protection_key());
  return static_cast<std::byte*>(base);
}

DeviceAccess::DeviceAccess() {
  if (protection_key() >= 0) ::pkey_set(protection_key(), 0);
}

DeviceAccess::~DeviceAccess() {
  if (protection_key() >= 0) ::pkey_set(protection_key(), PKEY_DISABLE_ACCESS);
}

}  // namespace stallmap::simulated
