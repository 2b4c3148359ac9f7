#include "workload/data_spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/error.hpp"
#include "base/noise.hpp"

namespace stallmap::workload {
namespace {

/// Normally distributed, but cut off evenly on both sides so that the mean holds.
base::Bytes size_of(const DataSpec& spec, std::uint64_t sample) {
  base::Noise noise(~sample);
  const double radius = std::sqrt(-2 * std::log(1 - noise.fraction()));
  const double normal = radius * std::cos(2 * std::numbers::pi * noise.fraction());
  const auto mean = static_cast<double>(spec.sample_size);
  const double most = std::min(0.98 * mean, static_cast<double>(data::kLargestSample - base::kMiB) - mean);
  return static_cast<base::Bytes>(
      std::ceil(mean + std::clamp(normal * static_cast<double>(spec.size_deviation), -most, most)));
}

/// The parts of a plain file are equal, and so are the rows of an array.
base::Bytes size_in_file(const DataSpec& spec, std::uint64_t sample) {
  const data::Arrangement& arrangement = spec.arrangement;
  if (arrangement.format == &data::tokens_format()) return spec.sample_size;
  const bool equal = !arrangement.shards() || arrangement.format->holds == data::Format::Holds::arrays;
  return size_of(spec, equal ? sample - sample % arrangement.samples_per_file : sample);
}

}  // namespace

double DataSpec::file_bytes() const {
  return static_cast<double>(arrangement.samples_per_file) *
         static_cast<double>(sample_size + arrangement.format->framing);
}

base::Bytes DataSpec::least_bytes(std::uint64_t file) const {
  const std::uint64_t first = file * arrangement.samples_per_file;
  base::Bytes bytes = 0;
  for (std::uint64_t sample = first; sample < first + arrangement.samples_per_file; ++sample)
    bytes += size_in_file(*this, sample);
  return content == stages::Content::bytes && !arrangement.format->bundles
             ? bytes
             : 1 + std::min(bytes / (arrangement.format->bundles ? 4 : 2), 32 * base::kMiB);
}

std::string DataSpec::file_name(std::uint64_t file) const {
  constexpr std::uint64_t kInFolder = 4096;
  const std::string suffix = arrangement.shards() ? arrangement.format->name : stages::suffix_for(content);
  return fmt::format("{}{:08}.{}", files > kInFolder ? fmt::format("{:04}/", file / kInFolder) : "", file,
                     suffix);
}

bool DataSpec::make_file(std::uint64_t file, const std::function<bool(std::string_view)>& write) const {
  const std::uint64_t first = file * arrangement.samples_per_file;
  const std::unique_ptr<data::SampleWriter> writer = arrangement.format->writer(arrangement.samples_per_file);
  std::string pending;
  for (std::uint64_t sample = first; sample < first + arrangement.samples_per_file; ++sample) {
    std::string bytes = stages::synthetic_sample(content, sample, size_in_file(*this, sample));
    bytes = writer->add(fmt::format("{:012}.{}", sample, stages::suffix_for(content)), std::move(bytes));
    if (pending.empty()) {
      pending = std::move(bytes);
    } else {
      pending += bytes;
    }
    if (pending.size() >= 4 * base::kMiB && !write(std::exchange(pending, ""))) return false;
  }
  pending += writer->finish();
  return pending.empty() || write(pending);
}

std::string DataSpec::description() const {
  return fmt::format(
      "format = {}\ncontent = {}\nfiles = {}\nsamples-per-file = {}\nsample-size = {}\nsample-size-stdev = "
      "{}\n",
      arrangement.format->name, stages::suffix_for(content), files, arrangement.samples_per_file, sample_size,
      size_deviation);
}

DataSpec DataSpec::excerpt() const {
  DataSpec part = *this;
  part.size_deviation = 0;  // or a few files would not have the mean size
  part.arrangement.samples_per_file =
      std::clamp<std::uint64_t>(4 * base::kMiB / sample_size, 1, arrangement.samples_per_file);
  part.files =
      std::clamp<std::uint64_t>(128 * base::kMiB / (sample_size * part.arrangement.samples_per_file), 4, 128);
  return part;
}

void DataSpec::check() const {
  if (sample_size >= data::kLargestSample - base::kMiB)
    throw base::UsageError("--sample-size must be under 1023M, since a sample is held whole in memory");
  const data::Format& format = *arrangement.format;
  // One whose library is missing is refused now.
  format.writer(1);
  if (format.written_in_memory && file_bytes() >= data::kLargestSample - base::kMiB)
    throw base::UsageError(
        fmt::format("a file of {} is made in memory, so it must be under 1023M; give fewer --samples-per-file",
                    format.name));
  if (format.holds != data::Format::Holds::files && content != stages::Content::bytes)
    throw base::UsageError(fmt::format(
        "--format {} cannot hold the files that this --prep reads; give --format tar, or another --prep",
        format.name));
  const bool varies = content == stages::Content::image || content == stages::Content::zstd;
  if (varies && !arrangement.shards() && arrangement.samples_per_file > 1)
    throw base::UsageError(
        "compressed samples differ in size, so several in a file need --format tar or tfrecord");
}

}  // namespace stallmap::workload
