#pragma once

#include <vector>

#include "io/data/format.hpp"
#include "record/packing.hpp"

// A format that, like Parquet, can be told and read only from its end: the samples, an index of where each
// lies, their count and a mark. Its reader takes the last sample first.
namespace stallmap::test {

struct IndexEntry {
  base::Bytes offset = 0;
  base::Bytes size = 0;
};

inline constexpr std::string_view kFooterMark = "INDEXED!";
inline constexpr base::Bytes kFooterSize = sizeof(std::uint64_t) + kFooterMark.size();

class FooterWriter final : public data::SampleWriter {
 public:
  std::string add(std::string_view /*name*/, std::string sample) override {
    index_ += record::pack(IndexEntry{.offset = written_, .size = sample.size()});
    written_ += sample.size();
    return sample;
  }
  std::string finish() override {
    return (index_ + record::pack(std::uint64_t{index_.size() / sizeof(IndexEntry)})).append(kFooterMark);
  }

 private:
  std::string index_;
  base::Bytes written_ = 0;
};

class FooterCursor final : public data::SampleCursor {
 public:
  FooterCursor(data::FileWindow& file, std::uint64_t taken) : file_(&file), taken_(taken) {}

  data::Parsed next(const base::Workers::StopFlag& stop) override {
    using Kind = data::Parsed::Kind;
    if (index_.empty() && !read_index()) return {.kind = Kind::damaged};
    if (taken_ >= index_.size()) return {.kind = Kind::end};
    const IndexEntry entry = index_[index_.size() - 1 - taken_];
    const std::string_view bytes = file_->range(entry.offset, entry.size, stop);
    if (bytes.size() < entry.size) return {.kind = stop ? Kind::needs_more : Kind::cut_off};
    ++taken_;
    return {.kind = Kind::sample,
            .size = entry.size,
            .payload = {bytes},
            .memory = file_->memory(),
            .last = taken_ == index_.size()};
  }
  [[nodiscard]] std::uint64_t place() const override { return taken_; }
  std::optional<std::uint64_t> count(const base::Workers::StopFlag& /*stop*/) override {
    return index_.empty() && !read_index() ? 0 : index_.size();
  }

 private:
  bool read_index() {
    if (file_->size() < kFooterSize) return false;
    const base::Bytes end = file_->size() - kFooterSize;
    const std::string_view footer = file_->range(end, kFooterSize, {});
    const auto count = record::Unpacker(footer).take<std::uint64_t>();
    if (!footer.ends_with(kFooterMark) || count > end / sizeof(IndexEntry)) return false;
    const base::Bytes size = count * sizeof(IndexEntry);
    for (record::Unpacker entries(file_->range(end - size, size, {})); !entries.empty();)
      index_.push_back(entries.take<IndexEntry>());
    return true;
  }

  data::FileWindow* file_;
  std::uint64_t taken_;
  std::vector<IndexEntry> index_;
};

inline constexpr data::Format kFooterFormat{
    .name = "footer",
    .framing = sizeof(IndexEntry),
    .recognises =
        [](const data::Glance& file) {
          return file.size >= kFooterSize && file.source->peek(file.name, file.size - kFooterSize, kFooterSize)
                                                 .value.ends_with(kFooterMark);
        },
    .open = [](data::FileWindow& file, const data::Opening& opening) -> std::unique_ptr<data::SampleCursor> {
      return std::make_unique<FooterCursor>(file, opening.place);
    },
    .writer = [](std::uint64_t) -> std::unique_ptr<data::SampleWriter> {
      return std::make_unique<FooterWriter>();
    },
    .states_count = true};

}  // namespace stallmap::test
