#include "device/step_work.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace stallmap::device {
namespace {

constexpr std::size_t kTile = 128;
constexpr std::size_t kLargestGemm = 8192;

}  // namespace

StepWork work_for(const WorkAmount& amount) {
  constexpr double kLeastLayers = 32;
  constexpr double kLargestPass = 0x1p32;
  constexpr double kBytesForFloat = 12;  // two reads and a write
  if (amount.flops > 1e18 || amount.bytes > 1e15)
    throw base::UsageError(
        "a step of over 1e18 operations or 1e15 bytes would take many minutes; check the units");
  const double least_layers = std::max(kLeastLayers, amount.bytes / kLargestPass);
  StepWork work;
  work.gemm_size =
      std::clamp(static_cast<std::size_t>(std::cbrt(amount.flops / 2 / least_layers)) / kTile * kTile, kTile,
                 kLargestGemm);
  const auto side = static_cast<double>(work.gemm_size);
  const double layers = std::max(
      {std::round(amount.flops / (2 * side * side * side)), std::ceil(amount.bytes / kLargestPass), 1.0});
  work.layers = static_cast<std::size_t>(layers);
  // A GEMM moves its three matrices itself.
  const double pass_bytes = std::max(amount.bytes / layers - 6 * side * side, 0.0);
  work.fixed_pass = static_cast<std::size_t>(pass_bytes / kBytesForFloat) / 4 * 4;
  return work;
}

void WorkSizer::observe(base::Seconds measured) {
  // With 64 layers, a whole number of them comes within 1% of the step time. A layer much shorter than
  // 50 us would time the host's launches and not the GPU.
  constexpr double kLayersWanted = 64;
  constexpr base::Seconds kShortestLayer = std::chrono::microseconds(50);
  // A GPU's clock drops once it is hot, so the count is corrected after full-length steps.
  constexpr int kLayerRounds = 3;

  const base::Seconds layer = std::max(measured / static_cast<double>(work_.layers), base::Seconds(1e-7));
  if (layer_rounds_ == 0) {
    const double growth =
        std::min(std::cbrt(std::max(work_.time / kLayersWanted, kShortestLayer) / layer), 2.0);
    const auto tiles = static_cast<std::size_t>(static_cast<double>(work_.gemm_size) * growth) / kTile;
    if (const std::size_t larger = std::min(tiles * kTile, kLargestGemm); larger > work_.gemm_size) {
      work_.gemm_size = larger;
      return;
    }
  }
  const auto layers = static_cast<std::size_t>(std::max(std::lround(work_.time / layer), 1L));
  const bool close_enough = layers == work_.layers || std::abs(measured / work_.time - 1) < 0.01;
  settled_ = close_enough || ++layer_rounds_ == kLayerRounds;
  if (!close_enough) work_.layers = layers;
}

}  // namespace stallmap::device
