#include "io/data/file_window.hpp"

#include <algorithm>
#include <cstring>

namespace stallmap::data {

void FileWindow::open(std::string_view name, base::Bytes first_read, const base::Workers::StopFlag& stop) {
  close();
  file_ = reader_->open(name, cost_, {.first_read = first_read, .stop = stop});
}

void FileWindow::close() {
  file_.reset();
  buffer_.reset();
  begin_ = end_ = 0;
}

std::string_view FileWindow::held(base::Bytes offset) const {
  if (offset < begin_ || offset >= end_) return {};
  return {reinterpret_cast<const char*>(buffer_->data()) + (offset - begin_), end_ - offset};
}

void FileWindow::read_on(base::Bytes offset, base::Bytes count, const base::Workers::StopFlag& stop) {
  // A smaller chunk would not shorten a store's time to the first byte.
  const auto moving = [&] { return cost_.whole_time - cost_.idle_time; };
  const base::Seconds before = moving();
  fill(offset, count, chunk_, stop);
  // Like the kernel's read-ahead, chunks grow. On slow storage they stay small, or they would hide it from a
  // short run.
  const base::Seconds time = moving() - before;
  if (time < std::chrono::milliseconds(100)) chunk_ = std::min(2 * chunk_, largest_chunk_);
  if (time > std::chrono::milliseconds(400)) chunk_ = std::max(chunk_ / 2, 64 * base::kKiB);
}

std::string_view FileWindow::range(base::Bytes offset, base::Bytes count, const base::Workers::StopFlag& stop) {
  return piece(offset, count, false, stop).bytes;
}

Piece FileWindow::piece(base::Bytes offset, base::Bytes count, bool ahead,
                        const base::Workers::StopFlag& stop) {
  count = std::min(count, size() - std::min(offset, size()));
  if (held(offset).size() < count) ahead ? read_on(offset, count, stop) : fill(offset, count, 0, stop);
  return {held(offset).substr(0, count), buffer_};
}

void FileWindow::fill(base::Bytes offset, base::Bytes count, base::Bytes ahead,
                      const base::Workers::StopFlag& stop) {
  const base::Bytes page = base::page_size();
  const base::Bytes first = offset / page * page;
  if (offset < begin_ || offset > end_) {
    buffer_.reset();
    begin_ = end_ = first;
  }
  // A read that was stopped can have ended within a page.
  end_ = end_ / page * page;
  const base::Bytes last = base::round_up(std::min(std::max(offset + count, end_ + ahead), size()), page);
  if (!buffer_ || last - begin_ > buffer_->size()) {
    // Samples that were handed out keep the old buffer.
    const auto fresh = pool_->take(std::min((ahead > 0 ? 2 : 1) * (last - first), size() - first));
    if (end_ > first) std::memcpy(fresh->data(), buffer_->data() + (first - begin_), end_ - first);
    buffer_ = fresh;
    begin_ = first;
  }
  end_ += file_->read(end_, last - end_, buffer_->data() + (end_ - begin_), stop);
}

}  // namespace stallmap::data
