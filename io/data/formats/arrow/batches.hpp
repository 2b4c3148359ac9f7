#pragma once

#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include <functional>

#include "io/data/formats/columnar.hpp"

namespace stallmap::data::part {

/// Without a copy.
std::shared_ptr<arrow::Buffer> buffer_of(Piece piece);

/// The samples of the batches that a reader gives, which have `rows` in all. The reader is made by the thread
/// that unpacks them.
struct Batches {
  std::function<arrow::Result<std::shared_ptr<arrow::RecordBatchReader>>()> open;
  std::int64_t rows = 0;
  base::Bytes stored_bytes = 0;
  bool pickled = false;
};

std::shared_ptr<Bundle> bundle_of(Batches batches);

}  // namespace stallmap::data::part
