#include <fmt/format.h>

#include <cstring>
#include <mutex>

#include "base/aligned_buffer.hpp"
#include "base/error.hpp"
#include "io/data/manifest.hpp"
#include "io/data/s3/listing.hpp"
#include "io/data/s3/location.hpp"

namespace stallmap::data {
namespace {

class S3Source final : public Source {
 public:
  explicit S3Source(const std::string& location)
      : Source(location.substr(0, std::max(location.find_last_not_of('/') + 1, kS3.size()))), path_(location) {}

  void check() const override {
    const auto bucket = borrow();
    if (list_page(*bucket, key_of(""), 1).objects.empty() && !path_.key.empty() && !path_.key.ends_with('/') &&
        bucket->size(path_.key).value > 0)
      throw base::UsageError(location() + " is one object; give --data the prefix that holds the samples");
  }
  Listing list(const ListingLimits& limits, std::uint64_t seed, record::SkipLog& skipped) const override {
    refuse_unfinished_set(*this);
    ObjectSizes sizes;
    Listing listing = list_objects(*borrow(), key_of(""), limits, seed, skipped, sizes);
    const std::lock_guard lock(mutex_);
    sizes_ = std::move(sizes);
    return listing;
  }
  [[nodiscard]] bool has(std::string_view name) const override {
    return !list_page(*borrow(), key_of(name) + "/", 1).objects.empty() || size(name).problem.empty();
  }
  [[nodiscard]] Attempt<base::Bytes> size(std::string_view name) const override {
    if (const auto known = known_size(name)) return {*known};
    return borrow()->size(key_of(name));
  }
  [[nodiscard]] Attempt<std::string> peek(std::string_view name, base::Bytes offset,
                                          std::size_t count) const override {
    std::string bytes(std::max<std::size_t>(count, 1), '\0');
    const auto read =
        borrow()->read(key_of(name), offset, std::as_writable_bytes(std::span(bytes)), bytes.size(), {});
    bytes.resize(std::min(read.value.in_order, count));
    return {std::move(bytes), read.problem};
  }
  [[nodiscard]] std::string storage_of(std::string_view /*name*/) const override { return "s3"; }
  [[nodiscard]] base::Bytes first_chunk() const override { return base::kMiB; }
  std::unique_ptr<SourceReader> reader() override;
  [[nodiscard]] ReadProof prove(std::string_view /*name*/, const ReadCost& /*cost*/,
                                std::optional<base::Bytes> /*delivered*/) const override {
    return {.method = "s3", .engine = "curl", .cached_fraction = 0};
  }

  [[nodiscard]] std::string key_of(std::string_view name) const { return path_.below(name); }
  /// A client goes back with its last owner, so that the next probe need not connect again.
  [[nodiscard]] std::shared_ptr<Bucket> borrow() const {
    std::unique_lock lock(mutex_);
    std::unique_ptr<Bucket> bucket;
    if (!idle_.empty()) {
      bucket = std::move(idle_.back());
      idle_.pop_back();
    }
    lock.unlock();
    if (!bucket) bucket = std::make_unique<Bucket>(path_.bucket);
    bucket->take_counts();
    return {bucket.release(), [this](Bucket* used) {
              const std::lock_guard again(mutex_);
              idle_.emplace_back(used);
            }};
  }
  [[nodiscard]] std::optional<base::Bytes> known_size(std::string_view name) const {
    const std::lock_guard lock(mutex_);
    const auto found = sizes_.find(std::string(name));
    return found != sizes_.end() ? std::optional(found->second) : std::nullopt;
  }
  void note_size(std::string_view name, base::Bytes size) {
    const std::lock_guard lock(mutex_);
    sizes_.emplace(name, size);
  }

 private:
  ObjectPath path_;
  mutable std::mutex mutex_;
  mutable ObjectSizes sizes_;
  mutable std::vector<std::unique_ptr<Bucket>> idle_;
};

class S3File final : public SourceFile {
 public:
  S3File(Bucket& bucket, std::string key, ReadCost& cost)
      : bucket_(&bucket), key_(std::move(key)), cost_(&cost) {}

  /// The answer to the first read says how large the object is, so that a small one takes one request.
  void open(std::span<std::byte> start, const base::Workers::StopFlag& stop) {
    const Bucket::Read read = fetch(0, start, stop);
    size_ = read.object_size;
    start_ = start.first(read.in_order);
  }
  void open(base::Bytes size) { size_ = size; }

  [[nodiscard]] base::Bytes size() const override { return size_; }
  base::Bytes read(base::Bytes offset, base::Bytes count, std::byte* into,
                   const base::Workers::StopFlag& stop) override {
    count = std::min(count, size_ - std::min(offset, size_));
    const base::Bytes held = std::min(count, start_.size() - std::min(offset, start_.size()));
    if (held > 0) std::memcpy(into, &start_[offset], held);
    if (held == count || stop) return held;
    const Bucket::Read read = fetch(offset + held, {into + held, count - held}, stop);
    if (!stop && (read.object_size != size_ || held + read.in_order < count))
      throw base::MeasurementError(
          fmt::format("{} no longer has {} bytes; is something writing to it?", bucket_->url(key_), size_));
    return held + read.in_order;
  }

 private:
  Bucket::Read fetch(base::Bytes offset, std::span<std::byte> into, const base::Workers::StopFlag& stop) {
    const base::TimePoint began = base::now();
    const auto [read, problem] = bucket_->read(
        key_, offset, into, std::max(kObjectPart, base::divide_up(into.size(), kRequestsAtOnce)), stop);
    if (!problem.empty())
      throw base::MeasurementError(fmt::format("cannot read {}: {}", bucket_->url(key_), problem));
    cost_->whole_time += base::now() - began;
    cost_->idle_time += read.idle;
    cost_->bytes += read.arrived;
    cost_->requests.add(bucket_->take_counts());
    return read;
  }

  Bucket* bucket_;
  std::string key_;
  ReadCost* cost_;
  base::Bytes size_ = 0;
  std::span<const std::byte> start_;
};

class S3Reader final : public SourceReader {
 public:
  explicit S3Reader(S3Source& source) : source_(&source), bucket_(source.borrow()) {}

  std::unique_ptr<SourceFile> open(std::string_view name, ReadCost& cost, const Intent& intent) override {
    auto file = std::make_unique<S3File>(*bucket_, source_->key_of(name), cost);
    const std::optional<base::Bytes> known = source_->known_size(name);
    // Objects that are read whole are alike, so the last one says whether this one will fit.
    if (intent.first_read > 0 && last_size_ <= kObjectPart) {
      file->open(start_.bytes().first(std::min(intent.first_read, start_.size())), intent.stop);
    } else if (known) {
      file->open(*known);
    } else {
      file->open(start_.bytes().first(base::page_size()), intent.stop);
      source_->note_size(name, file->size());
    }
    last_size_ = intent.first_read > kObjectPart ? file->size() : 0;
    return file;
  }

 private:
  S3Source* source_;
  std::shared_ptr<Bucket> bucket_;
  base::AlignedBuffer start_{kObjectPart};
  base::Bytes last_size_ = 0;
};

std::unique_ptr<SourceReader> S3Source::reader() {
  return std::make_unique<S3Reader>(*this);
}

}  // namespace

std::unique_ptr<Source> open_s3_source(const std::string& location, const ReadOptions& /*options*/) {
  return std::make_unique<S3Source>(location);
}

}  // namespace stallmap::data
