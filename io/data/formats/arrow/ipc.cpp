// Arrow's own files, one record batch after another. A file with a footer holds a stream too, behind its magic
// word.

#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>

#include <cstring>

#include "base/part.hpp"
#include "io/data/formats/arrow/batches.hpp"

namespace stallmap::data {
namespace part {
namespace {

struct Frame {
  Parsed::Kind kind = Parsed::Kind::sample;
  std::shared_ptr<arrow::Buffer> header{};
  std::shared_ptr<arrow::Buffer> body{};
  base::Bytes body_start = 0;
  base::Bytes end = 0;
  std::int64_t rows = -1;  ///< unless it is a record batch
};

class FrameReader final : public arrow::ipc::MessageReader {
 public:
  explicit FrameReader(std::vector<Frame> frames) : frames_(std::move(frames)) {}
  arrow::Result<std::unique_ptr<arrow::ipc::Message>> ReadNextMessage() override {
    if (next_ == frames_.size()) return nullptr;
    const Frame& frame = frames_[next_++];
    return arrow::ipc::Message::Open(frame.header, frame.body);
  }

 private:
  std::vector<Frame> frames_;
  std::size_t next_ = 0;
};

arrow::ipc::IpcReadOptions on_this_thread() {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  return options;
}

class ArrowCursor final : public SampleCursor {
 public:
  ArrowCursor(Ranges& file, const Opening& opening)
      : file_(&file), place_(opening.place), pickled_(opening.arrangement.pickled) {}

  Parsed next(const base::Workers::StopFlag& stop) override {
    if (!offset_) offset_ = start();
    for (base::Bytes& offset = *offset_;;) {
      Frame frame = frame_at(offset, ahead_ && offset >= place_);
      if (frame.kind != Parsed::Kind::sample) return {frame.kind};
      if (frame.rows >= 0 && offset < place_) {
        offset = place_;
        continue;
      }
      const base::Bytes size = frame.end - offset;
      if (size > kLargestSample) return {Parsed::Kind::large_group};
      // What is read ahead of a large batch would only have to be moved to its buffer.
      ahead_ = size < base::kMiB;
      Piece body = file_->piece(frame.body_start, frame.end - frame.body_start, ahead_, stop);
      if (body.bytes.size() < frame.end - frame.body_start) return fell_short(stop);
      frame.body = buffer_of(std::move(body));
      offset = frame.end;
      if (frame.rows < 0) preamble_.push_back(frame);
      if (frame.rows <= 0) continue;
      place_ = offset;
      std::vector<Frame> frames = preamble_;
      frames.push_back(frame);
      const auto open = [frames]() -> arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> {
        return arrow::ipc::RecordBatchStreamReader::Open(std::make_unique<FrameReader>(frames),
                                                         on_this_thread());
      };
      return {
          .kind = Parsed::Kind::sample,
          .size = size,
          .bundle = bundle_of({.open = open, .rows = frame.rows, .stored_bytes = size, .pickled = pickled_}),
          .in_bundle = frame.rows};
    }
  }
  [[nodiscard]] std::uint64_t place() const override { return place_; }
  std::optional<std::uint64_t> count(const base::Workers::StopFlag& stop) override {
    std::uint64_t rows = 0;
    for (Frame frame = frame_at(start(), false); frame.kind == Parsed::Kind::sample;
         frame = frame_at(frame.end, false)) {
      if (stop) return std::nullopt;
      rows += static_cast<std::uint64_t>(std::max<std::int64_t>(frame.rows, 0));
    }
    return rows;
  }

 private:
  base::Bytes start() {
    const Piece first = file_->piece(0, 128, false, {});
    if (!first.bytes.starts_with(kArrowMagic)) return 0;
    // Some writers put no end mark before the footer, which its length and the magic word follow.
    const Piece last = file_->piece(file_->size() - std::min<base::Bytes>(file_->size(), 10), 10, false, {});
    if (std::uint32_t footer = 0; last.bytes.size() == 10 && last.bytes.ends_with(kArrowMagic)) {
      std::memcpy(&footer, last.bytes.data(), sizeof footer);
      footer_start_ = file_->size() - 10 - footer;
    }
    return std::min(first.bytes.find_first_not_of('\0', kArrowMagic.size()), first.bytes.size());
  }

  /// Without its body. A message is a mark, its header's length, the header and the body.
  Frame frame_at(base::Bytes offset, bool ahead) {
    if (offset == footer_start_) return {Parsed::Kind::end};
    const Piece prefix = file_->piece(offset, 8, ahead, {});
    if (prefix.bytes.size() < 8) return {prefix.bytes.empty() ? Parsed::Kind::end : Parsed::Kind::cut_off};
    std::uint32_t length = 0;
    std::memcpy(&length, &prefix.bytes[4], sizeof length);
    if (!prefix.bytes.starts_with("\xff\xff\xff\xff") || length > kLargestSample)
      return {Parsed::Kind::damaged};
    if (length == 0) return {Parsed::Kind::end};
    Frame frame{.header = buffer_of(file_->piece(offset + 8, length, ahead, {})),
                .body_start = offset + 8 + length};
    if (frame.header->size() < length) return {Parsed::Kind::cut_off};
    const auto message = arrow::ipc::Message::Open(frame.header, nullptr);
    if (!message.ok() || (*message)->body_length() < 0) return {Parsed::Kind::damaged};
    frame.end = frame.body_start + static_cast<base::Bytes>((*message)->body_length());
    if (frame.end > file_->size()) return {Parsed::Kind::cut_off};
    if ((*message)->type() != arrow::ipc::MessageType::RECORD_BATCH) return frame;
    // With no columns asked for, it needs no body to give the rows.
    const arrow::ipc::DictionaryMemo none;
    arrow::io::BufferReader empty(std::make_shared<arrow::Buffer>(""));
    const auto batch = arrow::ipc::ReadRecordBatch(*frame.header, arrow::schema(arrow::FieldVector()), &none,
                                                   on_this_thread(), &empty);
    if (!batch.ok() || (*batch)->num_rows() < 0) return {Parsed::Kind::damaged};
    frame.rows = (*batch)->num_rows();
    return frame;
  }

  Ranges* file_;
  std::uint64_t place_;
  bool pickled_;
  bool ahead_ = true;
  std::optional<base::Bytes> offset_;
  std::optional<base::Bytes> footer_start_;
  std::vector<Frame> preamble_;  ///< the schema and the dictionaries
};

std::unique_ptr<SampleCursor> open_arrow(Ranges& file, const Opening& opening) {
  return std::make_unique<ArrowCursor>(file, opening);
}

}  // namespace
}  // namespace part

STALLMAP_OFFER(open_arrow);

}  // namespace stallmap::data
