#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>

#include <stdexcept>

#include "base/part.hpp"
#include "io/data/formats/columnar.hpp"

namespace stallmap::data {
namespace part {
namespace {

/// Keeps what has been written since it was last taken.
class Outlet final : public arrow::io::OutputStream {
 public:
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return written_; }
  using OutputStream::Write;
  arrow::Status Write(const void* data, std::int64_t count) override {
    bytes_.append(static_cast<const char*>(data), static_cast<std::size_t>(count));
    written_ += count;
    return arrow::Status::OK();
  }
  std::string take() { return std::exchange(bytes_, {}); }

 private:
  std::string bytes_;
  std::int64_t written_ = 0;
};

class ColumnarWriter final : public SampleWriter {
 public:
  explicit ColumnarWriter(bool parquet) : is_parquet_(parquet) {}

  std::string add(std::string_view /*name*/, std::string sample) override {
    constexpr std::int64_t kGroupBytes = 8 << 20;
    if (!parquet_ && !stream_ && values_.length() == 0) images_ = is_image(sample);
    check(values_.Append(sample));
    if (values_.value_data_length() >= kGroupBytes || (!is_parquet_ && values_.length() == 1000))
      check(flush());
    return outlet_->take();
  }
  std::string finish() override {
    if (values_.length() > 0) check(flush());
    check(parquet_ ? parquet_->Close() : stream_->Close());
    return outlet_->take();
  }

 private:
  static void check(const arrow::Status& status) {
    if (!status.ok()) throw std::runtime_error("Arrow cannot write: " + status.message());
  }

  arrow::Result<std::shared_ptr<arrow::RecordBatch>> batch() {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Array> column, values_.Finish());
    const std::int64_t rows = column->length();
    ARROW_ASSIGN_OR_RAISE(const auto labels, arrow::MakeArrayFromScalar(arrow::Int64Scalar(0), rows));
    std::shared_ptr<arrow::KeyValueMetadata> features;
    if (images_) {
      ARROW_ASSIGN_OR_RAISE(const auto paths, arrow::MakeArrayOfNull(arrow::utf8(), rows));
      ARROW_ASSIGN_OR_RAISE(
          column, arrow::StructArray::Make({column, paths}, std::vector<std::string>{"bytes", "path"}));
      features =
          arrow::key_value_metadata({"huggingface"}, {R"({"info": {"features": {"image": {"_type": "Image"}, )"
                                                      R"("label": {"dtype": "int64", "_type": "Value"}}}})"});
    }
    const arrow::FieldVector fields{arrow::field(images_ ? "image" : "data", column->type()),
                                    arrow::field("label", labels->type())};
    return arrow::RecordBatch::Make(arrow::schema(fields, features), rows, {column, labels});
  }

  arrow::Status flush() {
    ARROW_ASSIGN_OR_RAISE(const auto rows, batch());
    if (!is_parquet_) {
      if (!stream_) {
        ARROW_ASSIGN_OR_RAISE(stream_, arrow::ipc::MakeStreamWriter(outlet_, rows->schema()));
      }
      return stream_->WriteRecordBatch(*rows);
    }
    if (!parquet_) {
      ARROW_ASSIGN_OR_RAISE(parquet_, parquet::arrow::FileWriter::Open(
                                          *rows->schema(), arrow::default_memory_pool(), outlet_,
                                          parquet::WriterProperties::Builder()
                                              .compression(parquet::Compression::SNAPPY)
                                              ->disable_dictionary()
                                              ->disable_statistics()
                                              ->build(),
                                          parquet::ArrowWriterProperties::Builder().store_schema()->build()));
    }
    ARROW_ASSIGN_OR_RAISE(const auto table, arrow::Table::FromRecordBatches({rows}));
    return parquet_->WriteTable(*table, rows->num_rows());
  }

  bool is_parquet_;
  bool images_ = false;
  arrow::BinaryBuilder values_;
  std::shared_ptr<Outlet> outlet_ = std::make_shared<Outlet>();
  std::unique_ptr<parquet::arrow::FileWriter> parquet_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> stream_;
};

std::unique_ptr<SampleWriter> columnar_writer(bool parquet) {
  return std::make_unique<ColumnarWriter>(parquet);
}

}  // namespace
}  // namespace part

STALLMAP_OFFER(columnar_writer);

}  // namespace stallmap::data
