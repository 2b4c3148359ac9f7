#include "io/data/streamed.hpp"

#include <algorithm>

namespace stallmap::data {
namespace {

class StreamedCursor final : public SampleCursor {
 public:
  StreamedCursor(FileWindow& file, base::Bytes offset, Parser parse)
      : file_(&file), offset_(std::min(offset, file.size())), parse_(std::move(parse)) {}

  Parsed next(const base::Workers::StopFlag& stop) override {
    Parsed parsed = parse();
    for (bool first = true; parsed.kind == Parsed::Kind::needs_more; parsed = parse(), first = false) {
      if (parsed.size > kLargestSample) return {.kind = Parsed::Kind::too_large};
      if (!first && stop) return parsed;
      file_->read_on(offset_, parsed.size, stop);
    }
    if (parsed.kind != Parsed::Kind::sample) return parsed;
    offset_ += parsed.size;
    parsed.memory = file_->memory();
    parsed.ahead = file_->held(offset_).size();
    parsed.last = offset_ == file_->size();
    return parsed;
  }
  [[nodiscard]] std::uint64_t place() const override { return offset_; }

 private:
  [[nodiscard]] Parsed parse() const { return parse_(file_->held(offset_), file_->size() - offset_); }

  FileWindow* file_;
  base::Bytes offset_;
  Parser parse_;
};

}  // namespace

std::unique_ptr<SampleCursor> open_streamed(FileWindow& file, base::Bytes offset, Parser parse) {
  return std::make_unique<StreamedCursor>(file, offset, std::move(parse));
}

}  // namespace stallmap::data
