#include "io/data/formats/streamed.hpp"

#include <algorithm>

namespace stallmap::data {
namespace {

class StreamedCursor final : public SampleCursor {
 public:
  StreamedCursor(FileWindow& file, base::Bytes offset, Syntax syntax)
      : file_(&file), offset_(std::min(offset, file.size())), syntax_(std::move(syntax)) {}

  Parsed next(const base::Workers::StopFlag& stop) override {
    Parsed parsed = parse();
    for (bool first = true; parsed.kind == Parsed::Kind::needs_more; parsed = parse(), first = false) {
      if (parsed.size > kLargestSample) return {.kind = Parsed::Kind::too_large};
      if (!first && stop) return parsed;
      file_->read_on(offset_, parsed.size, stop);
    }
    if (parsed.kind != Parsed::Kind::sample) return parsed;
    parsed.memory = file_->memory();
    if (syntax_.pickle != nullptr) {
      Pickler whole;
      syntax_.pickle(file_->held(offset_).substr(0, parsed.size), parsed.payload.bytes, whole);
      const Piece pickled = whole.finish();
      parsed.payload = {pickled.bytes};
      parsed.memory = pickled.memory;
    }
    offset_ += parsed.size;
    parsed.ahead = file_->held(offset_).size();
    parsed.last = offset_ == file_->size();
    return parsed;
  }
  [[nodiscard]] std::uint64_t place() const override { return offset_; }

 private:
  [[nodiscard]] Parsed parse() const { return syntax_.parse(file_->held(offset_), file_->size() - offset_); }

  FileWindow* file_;
  base::Bytes offset_;
  Syntax syntax_;
};

}  // namespace

std::unique_ptr<SampleCursor> open_streamed(FileWindow& file, const Opening& opening, const Syntax& syntax) {
  return std::make_unique<StreamedCursor>(file, opening.place, syntax.as_wanted(opening));
}

}  // namespace stallmap::data
