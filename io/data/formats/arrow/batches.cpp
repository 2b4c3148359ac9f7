#include "io/data/formats/arrow/batches.hpp"

#include "io/data/formats/arrow/column.hpp"

namespace stallmap::data::part {
namespace {

class PieceBuffer final : public arrow::Buffer {
 public:
  explicit PieceBuffer(Piece piece) : Buffer(piece.bytes), memory_(std::move(piece.memory)) {}

 private:
  std::shared_ptr<const void> memory_;
};

class BatchBundle final : public Bundle {
 public:
  explicit BatchBundle(Batches batches) : batches_(std::move(batches)) {}

  Unpacked unpack() override try {
    constexpr std::int64_t kAtOnce = 1024;
    if ((!batch_ || row_ == batch_->num_rows()) && !read_batch().ok()) return {.flaw = flaw::kDamaged};
    const std::int64_t count = std::min(kAtOnce, batch_->num_rows() - row_);
    Unpacked result{.samples = std::vector<Payload>(static_cast<std::size_t>(count)),
                    .memory = batch_,
                    .stored_bytes = static_cast<double>(batches_.stored_bytes) * static_cast<double>(count) /
                                    static_cast<double>(batches_.rows),
                    .last = (given_ += count) >= batches_.rows};
    Pickler whole;
    for (Payload& sample : result.samples) {
      if (batches_.pickled) {
        columns_.value().pickle(row_, whole);
        whole.end_sample();
      } else {
        columns_.value().offer(row_, sample);
      }
      ++row_;
    }
    if (batches_.pickled) whole.move_into(result);
    return result;
  } catch (const std::exception&) {
    return {.flaw = flaw::kDamaged};
  }
  [[nodiscard]] std::shared_ptr<Bundle> again(const Bundle* /*before*/) const override {
    return bundle_of(batches_);
  }

 private:
  arrow::Status read_batch() {
    if (!reader_) {
      ARROW_ASSIGN_OR_RAISE(reader_, batches_.open());
    }
    ARROW_RETURN_NOT_OK(reader_->ReadNext(&batch_));
    if (!batch_) return arrow::Status::Invalid("fewer rows than it says");
    ARROW_RETURN_NOT_OK(batch_->Validate());
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Array> all, batch_->ToStructArray());
    columns_.emplace(all);
    row_ = 0;
    return arrow::Status::OK();
  }

  Batches batches_;
  std::shared_ptr<arrow::RecordBatchReader> reader_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  std::optional<Column> columns_;
  std::int64_t row_ = 0;
  std::int64_t given_ = 0;
};

}  // namespace

std::shared_ptr<arrow::Buffer> buffer_of(Piece piece) {
  return std::make_shared<PieceBuffer>(std::move(piece));
}

std::shared_ptr<Bundle> bundle_of(Batches batches) {
  return std::make_shared<BatchBundle>(std::move(batches));
}

}  // namespace stallmap::data::part
