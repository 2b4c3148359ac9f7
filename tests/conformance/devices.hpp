#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device/device.hpp"

namespace stallmap::test {

/// "emulated", and "gpu" where the build has CUDA and NCCL.
std::vector<std::string> device_kinds();

/// Throws if there is no GPU: a skip would pass for a success on a broken machine.
std::unique_ptr<device::Device> open_device(const std::string& kind);

template <class Element>
std::shared_ptr<device::Memory> memory_with(device::Device& device, const std::vector<Element>& values) {
  auto memory = device.allocate(values.size() * sizeof(Element));
  memory->write(0, std::as_bytes(std::span(values)));
  return memory;
}

template <class Element>
std::vector<Element> contents(const device::Memory& memory, std::size_t count) {
  std::vector<Element> values(count);
  memory.read(0, std::as_writable_bytes(std::span(values)));
  return values;
}

}  // namespace stallmap::test
