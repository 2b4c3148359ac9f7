#include "io/data/checkpoint.hpp"

#include <fmt/format.h>

#include <random>

#include "base/error.hpp"
#include "base/noise.hpp"
#include "io/data/s3/new_object.hpp"

namespace stallmap::data {
namespace {

class CheckpointPrefix final : public CheckpointPlace {
 public:
  explicit CheckpointPrefix(const ObjectPath& path)
      : noise_(std::random_device{}()),
        object_(std::make_shared<Bucket>(path.bucket),
                path.below(fmt::format("stallmap-checkpoint-{:016x}", noise_()))) {
    object_.begin();
    object_.remove();
  }
  ~CheckpointPrefix() override {
    try {
      object_.remove();
    } catch (
        const std::exception&) {  // NOLINT(bugprone-empty-catch): the error that led here is the one to report
    }
  }

  Moved write(base::Bytes size, double /*share*/, const Pass& pass) override {
    discard();
    const base::Bytes part = std::max(kObjectPart, base::divide_up(size, NewObject::kMostParts));
    noise_.fill(room_for(std::min(size, kRequestsAtOnce * part)));
    object_.bucket().take_counts();
    const base::Stopwatch watch;
    object_.begin();
    for (size_ = 0; size_ < size && (size_ == 0 || (!pass.stop && watch.wall() <= pass.limit));
         ++*pass.progress) {
      const base::Bytes count = std::min(size - size_, next_count(size_, part, watch.wall(), pass));
      // No two pages are alike, for a store that deduplicates.
      for (std::size_t at = 0; at + 8 <= count; at += 4096) noise_.fill(std::span(block_).subspan(at, 8));
      std::vector<std::string_view> parts;
      for (base::Bytes at = 0; at < count; at += part)
        parts.push_back(std::string_view(block_).substr(at, std::min(part, count - at)));
      object_.send(object_.bucket(), size_ / part, parts);
      size_ += count;
    }
    object_.finish();
    return {.bytes = size_, .time = watch.wall(), .requests = object_.bucket().take_counts()};
  }

  Moved restore(const Pass& pass) override {
    const base::Stopwatch watch;
    Moved moved{.cached_fraction = 0};
    for (; moved.bytes < size_ && !pass.stop && moved.time <= pass.limit; ++*pass.progress) {
      const base::Bytes count =
          std::min(size_ - moved.bytes, next_count(moved.bytes, kObjectPart, moved.time, pass));
      const auto [read, problem] = object_.bucket().read(
          object_.key(), moved.bytes, std::as_writable_bytes(room_for(count)), kObjectPart, {});
      if (read.in_order < count)
        throw base::MeasurementError(
            fmt::format("cannot read the checkpoint {}: {}", object_.bucket().url(object_.key()),
                        problem.empty() ? "it is shorter than what was written" : problem));
      moved.bytes += count;
      moved.time = watch.wall();
    }
    moved.requests = object_.bucket().take_counts();
    return moved;
  }
  void discard() override { object_.remove(); }

 private:
  /// A pass begins with one part, so that a slow store keeps to the time limit.
  static base::Bytes next_count(base::Bytes done, base::Bytes part, base::Seconds spent, const Pass& pass) {
    const bool ample =
        done > 0 &&
        spent * (1 + static_cast<double>(kRequestsAtOnce * part) / static_cast<double>(done)) < pass.limit;
    return ample ? kRequestsAtOnce * part : part;
  }
  std::span<char> room_for(base::Bytes count) {
    block_.resize(std::max(block_.size(), count));
    return std::span(block_).first(count);
  }

  base::Noise noise_;
  NewObject object_;
  std::string block_;
  base::Bytes size_ = 0;
};

}  // namespace

std::unique_ptr<CheckpointPlace> open_checkpoint_prefix(const std::string& location) {
  return std::make_unique<CheckpointPrefix>(ObjectPath(location));
}

}  // namespace stallmap::data
