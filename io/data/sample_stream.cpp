#include "io/data/sample_stream.hpp"

#include <algorithm>

namespace stallmap::data {
namespace {

const char* reason_for(Parsed::Kind kind) {
  switch (kind) {
    case Parsed::Kind::end:
      return flaw::kEmpty;
    case Parsed::Kind::cut_off:
      return flaw::kCutOff;
    case Parsed::Kind::too_large:
      return record::skip_reason::kTooLarge;
    case Parsed::Kind::large_group:
      return flaw::kLargeGroup;
    case Parsed::Kind::labels:
      return record::skip_reason::kLabels;
    default:
      return flaw::kDamaged;
  }
}

}  // namespace

SampleStream::~SampleStream() {
  const Arrangement& arrangement = files_->arrangement;
  if (!cursor_ || arrangement.whole_files() || arrangement.format->order == Format::Order::from_start) return;
  position_.place = cursor_->place();
  files_->park(position_);
}

void SampleStream::open(RankFiles::Position position, const base::Workers::StopFlag& stop, bool to_read) {
  close();
  position_ = position;
  const Arrangement& arrangement = files_->arrangement;
  const Format::Order order = arrangement.format->order;
  const bool from_start =
      to_read && position.place == 0 && (order == Format::Order::forward || order == Format::Order::from_start);
  const std::string_view name = files_->name(position.file);
  window_.open(name,
               !from_start                         ? 0
               : arrangement.samples_per_file == 1 ? kLargestSample
                                                   : window_.chunk(),
               stop);
  file_size_ = window_.size();
  cursor_ = arrangement.format->open(window_, {.arrangement = arrangement,
                                               .place = position.place,
                                               .seed = position.seed,
                                               .source = files_->source.get(),
                                               .name = name});
}

SampleCursor& SampleStream::look_at(std::size_t file) {
  open({.file = file}, {}, false);
  return *cursor_;
}

void SampleStream::close() {
  cursor_.reset();
  window_.close();
}

std::optional<Sample> SampleStream::next(const base::Workers::StopFlag& stop) {
  if (!cursor_) open(files_->next_position(), stop, true);
  Parsed parsed = cursor_->next(stop);
  if (parsed.kind == Parsed::Kind::sample) return take(std::move(parsed));
  if (parsed.kind == Parsed::Kind::needs_more) return std::nullopt;
  const bool had_samples = cursor_->place() > 0;
  close();
  if (parsed.kind != Parsed::Kind::end || !had_samples)
    files_->skip(files_->name(position_.file), reason_for(parsed.kind));
  return std::nullopt;
}

Sample SampleStream::take(Parsed parsed) {
  const Arrangement& arrangement = files_->arrangement;
  if (arrangement.format->order == Format::Order::random)
    parsed.size = cost().bytes - std::exchange(charged_bytes_, cost().bytes);
  const double share = parsed.ahead == 0
                           ? 1
                           : static_cast<double>(parsed.size) / static_cast<double>(parsed.size + parsed.ahead);
  Sample sample{.name = files_->name(position_.file),
                .memory = std::move(parsed.memory),
                .bytes = std::as_bytes(std::span(parsed.payload.bytes)),
                .stored_size = parsed.size,
                .read_time = (cost().whole_time - charged_) * share,
                .more_images = std::move(parsed.payload.more_images),
                .bundle = std::move(parsed.bundle)};
  if (sample.bundle) {
    sample.count = parsed.in_bundle
                       ? static_cast<double>(*parsed.in_bundle)
                       : static_cast<double>(parsed.size) / static_cast<double>(arrangement.sample_bytes);
  } else if (files_->unusable_in_a_row != 0) {
    files_->unusable_in_a_row = 0;
  }
  charged_ += sample.read_time;
  if (parsed.last) close();
  return sample;
}

}  // namespace stallmap::data
