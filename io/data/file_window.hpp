#pragma once

#include <memory>
#include <string_view>

#include "io/data/buffer_pool.hpp"
#include "io/data/ranges.hpp"
#include "io/data/source.hpp"

namespace stallmap::data {

/// The part of a file that is in memory: all that a format sees of a source. One thread uses it, for one file
/// after another. A view lasts until the next read, or for as long as its memory() is kept.
class FileWindow final : public Ranges {
 public:
  FileWindow(Source& source, std::shared_ptr<BufferPool> pool, base::Bytes largest_chunk)
      : reader_(source.reader()),
        pool_(std::move(pool)),
        largest_chunk_(largest_chunk),
        chunk_(std::min(source.first_chunk(), largest_chunk)) {}

  /// About `first_read` bytes from its start will be read next.
  void open(std::string_view name, base::Bytes first_read, const base::Workers::StopFlag& stop);
  void close();
  [[nodiscard]] base::Bytes chunk() const { return chunk_; }
  [[nodiscard]] base::Bytes size() const override { return file_->size(); }

  /// What is in memory from `offset` on.
  [[nodiscard]] std::string_view held(base::Bytes offset) const;
  /// For reading in order: reads until `count` bytes from `offset` are held, and a chunk ahead.
  void read_on(base::Bytes offset, base::Bytes count, const base::Workers::StopFlag& stop);
  /// For a footer, an index or a sample out of order: reads only the pages of this range. The result is
  /// shorter if the file ends first, or if `stop` was set.
  std::string_view range(base::Bytes offset, base::Bytes count, const base::Workers::StopFlag& stop);
  [[nodiscard]] std::shared_ptr<const void> memory() const { return buffer_; }
  Piece piece(base::Bytes offset, base::Bytes count, bool ahead, const base::Workers::StopFlag& stop) override;
  [[nodiscard]] const std::shared_ptr<BufferPool>& pool() const { return pool_; }

  [[nodiscard]] const ReadCost& cost() const { return cost_; }
  /// As SourceReader::delivered_bytes().
  std::optional<base::Bytes> delivered_bytes() { return reader_->delivered_bytes(); }

 private:
  void fill(base::Bytes offset, base::Bytes count, base::Bytes ahead, const base::Workers::StopFlag& stop);

  std::unique_ptr<SourceReader> reader_;
  std::shared_ptr<BufferPool> pool_;
  base::Bytes largest_chunk_;
  base::Bytes chunk_;
  ReadCost cost_;
  std::unique_ptr<SourceFile> file_;
  std::shared_ptr<base::AlignedBuffer> buffer_;
  base::Bytes begin_ = 0;  ///< the part of the file that it holds
  base::Bytes end_ = 0;
};

}  // namespace stallmap::data
