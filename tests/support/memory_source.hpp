#pragma once

#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "io/data/source.hpp"

namespace stallmap::test {

/// A source with no file system behind it, which notes the ranges that its readers ask for.
class MemorySource final : public data::Source {
 public:
  using Range = std::pair<base::Bytes, base::Bytes>;

  explicit MemorySource(std::map<std::string, std::string, std::less<>> files)
      : Source("memory://set"), files_(std::move(files)) {}

  void check() const override {}
  data::Listing list(const data::ListingLimits& /*limits*/, std::uint64_t /*seed*/,
                     record::SkipLog& /*skipped*/) const override {
    data::Listing listing;
    for (const auto& file : files_) listing.files.add(file.first);
    return listing;
  }
  [[nodiscard]] bool has(std::string_view name) const override { return files_.contains(name); }
  [[nodiscard]] data::Attempt<base::Bytes> size(std::string_view name) const override {
    if (!has(name)) return {.problem = "no such file"};
    return {.value = content(name).size()};
  }
  [[nodiscard]] data::Attempt<std::string> peek(std::string_view name, base::Bytes offset,
                                                std::size_t count) const override {
    if (!has(name)) return {.problem = "no such file"};
    return {.value = std::string(content(name).substr(offset, count))};
  }
  [[nodiscard]] std::string storage_of(std::string_view /*name*/) const override { return "memory"; }
  std::unique_ptr<data::SourceReader> reader() override { return std::make_unique<Reader>(*this); }
  [[nodiscard]] data::ReadProof prove(std::string_view /*name*/, const data::ReadCost& /*cost*/,
                                      std::optional<base::Bytes> /*delivered*/) const override {
    return {.method = "memory", .engine = "memcpy", .cached_fraction = 1};
  }

  /// Each read's offset and bytes, in order.
  [[nodiscard]] std::vector<Range> reads() const {
    const std::lock_guard lock(mutex_);
    return reads_;
  }

 private:
  class File final : public data::SourceFile {
   public:
    File(MemorySource& source, std::string_view bytes, data::ReadCost& cost)
        : source_(&source), bytes_(bytes), cost_(&cost) {}
    [[nodiscard]] base::Bytes size() const override { return bytes_.size(); }
    base::Bytes read(base::Bytes offset, base::Bytes count, std::byte* into,
                     const base::Workers::StopFlag& /*stop*/) override {
      const std::string_view part = bytes_.substr(offset, count);
      std::memcpy(into, part.data(), part.size());
      cost_->bytes += part.size();
      cost_->whole_time += std::chrono::milliseconds(1);
      const std::lock_guard lock(source_->mutex_);
      source_->reads_.emplace_back(offset, part.size());
      return part.size();
    }

   private:
    MemorySource* source_;
    std::string_view bytes_;
    data::ReadCost* cost_;
  };

  class Reader final : public data::SourceReader {
   public:
    explicit Reader(MemorySource& source) : source_(&source) {}
    std::unique_ptr<data::SourceFile> open(std::string_view name, data::ReadCost& cost,
                                           const data::Intent& /*intent*/) override {
      return std::make_unique<File>(*source_, source_->content(name), cost);
    }

   private:
    MemorySource* source_;
  };

  [[nodiscard]] std::string_view content(std::string_view name) const { return files_.at(std::string(name)); }

  std::map<std::string, std::string, std::less<>> files_;
  mutable std::mutex mutex_;
  std::vector<Range> reads_;
};

}  // namespace stallmap::test
