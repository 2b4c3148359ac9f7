// As Hugging Face's streaming reader does: the footer, and then one row group after another. The reads are made
// here, so that Arrow only decodes, and does so on the prep threads.

#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>

#include <cstring>

#include "base/part.hpp"
#include "io/data/formats/arrow/batches.hpp"

namespace stallmap::data {
namespace part {
namespace {

/// A file of which only one range is at hand.
class Excerpt final : public arrow::io::RandomAccessFile {
 public:
  Excerpt(std::shared_ptr<arrow::Buffer> bytes, std::int64_t start) : bytes_(std::move(bytes)), start_(start) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return at_; }
  arrow::Result<std::int64_t> GetSize() override { return start_ + bytes_->size(); }
  arrow::Status Seek(std::int64_t position) override { return at_ = position, arrow::Status::OK(); }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t count) override {
    return arrow::SliceBufferSafe(bytes_, std::exchange(at_, at_ + count) - start_, count);
  }
  arrow::Result<std::int64_t> Read(std::int64_t count, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> part, Read(count));
    std::memcpy(out, part->data(), static_cast<std::size_t>(count));
    return count;
  }

 private:
  std::shared_ptr<arrow::Buffer> bytes_;
  std::int64_t start_;
  std::int64_t at_ = 0;
};

struct RowGroup {
  std::shared_ptr<parquet::FileMetaData> footer;
  int number = 0;
  std::int64_t begin = INT64_MAX;
  std::int64_t end = 0;
  std::int64_t rows = 0;
  std::int64_t rows_at_once = 1;
  std::shared_ptr<arrow::Buffer> bytes{};

  /// Throws if the footer is damaged.
  void measure() {
    const std::unique_ptr<parquet::RowGroupMetaData> group = footer->RowGroup(number);
    for (int column = 0; column < group->num_columns(); ++column) {
      const auto chunk = group->ColumnChunk(column);
      std::int64_t first = chunk->data_page_offset();
      if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0)
        first = std::min(first, chunk->dictionary_page_offset());
      begin = std::min(begin, first);
      end = std::max(end,
                     std::min(first, INT64_MAX / 2) + std::min(chunk->total_compressed_size(), INT64_MAX / 2));
    }
    rows = group->num_rows();
    const double fitting = 2e6 * static_cast<double>(rows) /
                           static_cast<double>(std::max<std::int64_t>(group->total_byte_size(), 1));
    rows_at_once = static_cast<std::int64_t>(std::clamp(fitting, 1.0, 1024.0));
  }

  arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> operator()() const {
    parquet::ArrowReaderProperties properties(false);
    properties.set_pre_buffer(false);
    properties.set_batch_size(rows_at_once);
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(
        builder.Open(std::make_shared<Excerpt>(bytes, begin), parquet::default_reader_properties(), footer));
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<parquet::arrow::FileReader> file,
                          builder.properties(properties)->Build());
    ARROW_ASSIGN_OR_RAISE(auto batches, file->GetRecordBatchReader({number}));
    return std::shared_ptr<arrow::RecordBatchReader>(batches.release(), [file](arrow::RecordBatchReader* used) {
      std::default_delete<arrow::RecordBatchReader>()(used);
    });
  }
};

class ParquetCursor final : public SampleCursor {
 public:
  ParquetCursor(Ranges& file, const Opening& opening)
      : file_(&file), next_(static_cast<int>(opening.place)), pickled_(opening.arrangement.pickled) {}

  Parsed next(const base::Workers::StopFlag& stop) override {
    if (const Parsed::Kind kind = read_footer(); kind != Parsed::Kind::sample) return {kind};
    RowGroup group;
    try {
      for (int number = next_; group.rows <= 0; ++number) {
        if (number >= footer_->num_row_groups()) return {Parsed::Kind::end};
        (group = {footer_, number}).measure();
      }
    } catch (const std::exception&) {
      return {Parsed::Kind::damaged};
    }
    if (group.begin < 0 || group.end <= group.begin) return {Parsed::Kind::damaged};
    const auto size = static_cast<base::Bytes>(group.end - group.begin);
    if (size > kLargestSample) return {Parsed::Kind::large_group};
    // Arrow reads up to this much beyond the columns of an old parquet-mr, which understated them.
    constexpr base::Bytes kSlack = 100;
    Piece piece = file_->piece(static_cast<base::Bytes>(group.begin), size + kSlack, false, stop);
    if (piece.bytes.size() < size) return fell_short(stop);
    group.bytes = buffer_of(std::move(piece));
    next_ = group.number + 1;
    return {.kind = Parsed::Kind::sample,
            .size = size,
            .last = next_ == footer_->num_row_groups(),
            .bundle = bundle_of({.open = group, .rows = group.rows, .stored_bytes = size, .pickled = pickled_}),
            .in_bundle = group.rows};
  }
  [[nodiscard]] std::uint64_t place() const override { return static_cast<std::uint64_t>(next_); }
  std::optional<std::uint64_t> count(const base::Workers::StopFlag& /*stop*/) override {
    return read_footer() == Parsed::Kind::sample ? std::max<std::int64_t>(footer_->num_rows(), 0) : 0;
  }

 private:
  /// A file ends with its footer, the footer's length and the magic word.
  Parsed::Kind read_footer() {
    if (footer_) return Parsed::Kind::sample;
    const base::Bytes size = file_->size();
    const auto tail = [&](base::Bytes count) {
      return file_->piece(size - std::min(size, count), count, false, {});
    };
    Piece end = tail(64 * base::kKiB);
    if (size < 12 || !end.bytes.ends_with(kParquetMagic))
      return size == 0 ? Parsed::Kind::end : Parsed::Kind::cut_off;
    std::uint32_t length = 0;
    std::memcpy(&length, &end.bytes[end.bytes.size() - 8], sizeof length);
    if (length > std::min(size - 12, kLargestSample)) return Parsed::Kind::damaged;
    end = tail(length + 8);
    try {
      footer_ = parquet::ReadMetaData(std::make_shared<arrow::io::BufferReader>(buffer_of(end)));
    } catch (const std::exception&) {
      return Parsed::Kind::damaged;
    }
    return Parsed::Kind::sample;
  }

  Ranges* file_;
  int next_;
  bool pickled_;
  std::shared_ptr<parquet::FileMetaData> footer_;
};

std::unique_ptr<SampleCursor> open_parquet(Ranges& file, const Opening& opening) {
  return std::make_unique<ParquetCursor>(file, opening);
}

}  // namespace
}  // namespace part

STALLMAP_OFFER(open_parquet);

}  // namespace stallmap::data
