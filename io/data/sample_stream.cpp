#include "io/data/sample_stream.hpp"

#include <cstring>
#include <utility>

namespace stallmap::data {

SampleStream::~SampleStream() {
  if (file_ && !shard_->packing.whole_files()) shard_->park(position_);
}

void SampleStream::open(Shard::Position position) {
  file_.emplace(shard_->reader, shard_->path(position.file), cost_);
  position_ = {position.file, std::min(position.offset, file_->size())};
  buffer_.reset();
  buffer_begin_ = buffer_end_ = position_.offset / base::page_size() * base::page_size();
}

Parsed SampleStream::parse() const {
  const std::string_view bytes =
      buffer_end_ <= position_.offset
          ? std::string_view()
          : std::string_view(reinterpret_cast<const char*>(buffer_->data()), buffer_end_ - buffer_begin_)
                .substr(position_.offset - buffer_begin_);
  const base::Bytes left = file_.value().size() - position_.offset;
  const Packing& packing = shard_->packing;
  if (packing.container == Container::tar) return parse_tar(bytes, left);
  if (packing.container == Container::tfrecord) return parse_tfrecord(bytes, left);
  // What is left over after the equal parts is a header or an index.
  const base::Bytes part = std::max<base::Bytes>(file_.value().size() / packing.samples_per_file, 1);
  if (left < part) return {Parsed::Kind::end};
  return bytes.size() < part ? Parsed::short_of(part, left)
                             : Parsed{Parsed::Kind::sample, part, bytes.substr(0, part)};
}

std::optional<Sample> SampleStream::next(const base::Workers::StopFlag& stop) {
  if (!file_) open(shard_->next_position());
  Parsed parsed = parse();
  for (bool first = true; parsed.kind == Parsed::Kind::needs_more && parsed.size <= kLargestSample;
       parsed = parse()) {
    if (!std::exchange(first, false) && stop) return std::nullopt;
    extend(parsed.size, stop);
  }
  if (parsed.kind == Parsed::Kind::sample) return take(parsed);
  file_.reset();
  if (parsed.kind == Parsed::Kind::end && position_.offset > 0) return std::nullopt;
  shard_->skip(position_.file, parsed.kind == Parsed::Kind::end       ? "empty"
                               : parsed.kind == Parsed::Kind::cut_off ? "cut off"
                               : parsed.kind == Parsed::Kind::damaged ? "damaged"
                                                                      : "larger than 1 GiB");
  return std::nullopt;
}

void SampleStream::extend(base::Bytes wanted, const base::Workers::StopFlag& stop) {
  const base::Bytes page = base::page_size();
  const base::Bytes size = file_.value().size();
  // A read that was stopped can have ended within a page.
  buffer_end_ = buffer_end_ / page * page;
  const base::Bytes end =
      base::round_up(std::min(std::max(position_.offset + wanted, buffer_end_ + chunk_), size), page);
  if (!buffer_ || end - buffer_begin_ > buffer_->size()) {
    // Samples that were handed out keep the old buffer.
    const base::Bytes begin = position_.offset / page * page;
    const base::Bytes room =
        shard_->packing.whole_files() ? end - begin : std::min(2 * (end - begin), size - begin);
    const auto fresh = shard_->reader.pool->take(room);
    if (buffer_end_ > begin)
      std::memcpy(fresh->data(), buffer_->data() + (begin - buffer_begin_), buffer_end_ - begin);
    buffer_ = fresh;
    buffer_begin_ = begin;
  }
  const base::Seconds before = cost_.whole_time;
  buffer_end_ +=
      file_.value().read(buffer_end_, end - buffer_end_, buffer_->data() + (buffer_end_ - buffer_begin_), stop);
  // Like the kernel's read-ahead, chunks grow. On slow storage they stay small, or they would hide it from a
  // short run.
  const base::Seconds time = cost_.whole_time - before;
  if (time < std::chrono::milliseconds(100)) chunk_ = std::min(2 * chunk_, shard_->largest_chunk);
  if (time > std::chrono::milliseconds(400)) chunk_ = std::max(chunk_ / 2, 64 * base::kKiB);
}

Sample SampleStream::take(const Parsed& parsed) {
  const double share = static_cast<double>(parsed.size) / static_cast<double>(buffer_end_ - position_.offset);
  Sample sample{(*shard_->files)[position_.file], buffer_, std::as_bytes(std::span(parsed.payload)),
                parsed.size, (cost_.whole_time - charged_) * share};
  charged_ += sample.read_time;
  position_.offset += parsed.size;
  if (position_.offset == file_.value().size()) {
    file_.reset();
    buffer_.reset();
  }
  if (shard_->unusable_in_a_row != 0) shard_->unusable_in_a_row = 0;
  return sample;
}

}  // namespace stallmap::data
