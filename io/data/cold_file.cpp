#include "io/data/cold_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/aligned_buffer.hpp"
#include "base/error.hpp"

namespace stallmap::data {
namespace {

/// A range in pieces, the first of which is read even after a stop.
class Pieces final : public Transfers {
 public:
  Pieces(const Transfer& whole, base::Bytes first_piece, base::Bytes piece, const base::Workers::StopFlag& stop)
      : whole_(whole), first_piece_(first_piece), piece_(piece), stop_(&stop) {}

  std::optional<Transfer> next(std::size_t /*slot*/, Clock::time_point /*now*/) override {
    if (begun_ == whole_.needed || (begun_ > 0 && *stop_)) return std::nullopt;
    const base::Bytes at = whole_.offset + begun_;
    base::Bytes piece = at == 0 ? first_piece_ : piece_;
    if (at == first_piece_ && at < piece_) piece -= at;
    const Transfer transfer{.offset = at,
                            .data = whole_.data + begun_,
                            .size = std::min(piece, whole_.size - begun_),
                            .needed = std::min(piece, whole_.needed - begun_)};
    begun_ += transfer.needed;
    return transfer;
  }
  void done(std::size_t /*slot*/, const Transfer& transfer, Clock::time_point /*began*/,
            Clock::time_point /*now*/) override {
    arrived_ += transfer.needed;
  }
  [[nodiscard]] base::Bytes arrived() const { return arrived_; }

 private:
  Transfer whole_;
  base::Bytes first_piece_;
  base::Bytes piece_;
  const base::Workers::StopFlag* stop_;
  base::Bytes begun_ = 0;
  base::Bytes arrived_ = 0;
};

}  // namespace

ColdFile::ColdFile(std::string path, ColdMethod& method, Engine& engine, unsigned depth, ReadCost& cost)
    : path_(std::move(path)),
      method_(&method),
      engine_(&engine),
      depth_(depth),
      cost_(&cost),
      direct_(method.direct) {
  const base::TimePoint began = base::now();
  open();
  if (!file_.value().valid()) fall_back(file_.value().error());
  struct stat status {};
  if (::fstat(file_.value().get(), &status) != 0) fall_back(errno);
  size_ = static_cast<base::Bytes>(status.st_size);
  block_ = std::max(static_cast<base::Bytes>(status.st_blksize), base::page_size());
  density_ = std::min(
      1.0, 512 * static_cast<double>(status.st_blocks) / static_cast<double>(std::max<base::Bytes>(size_, 1)));
  const base::Seconds time = base::now() - began;
  cost_->open_time += time;
  cost_->whole_time += time;
}

void ColdFile::open() {
  const base::FileDescriptor& file = file_.emplace(path_, O_RDONLY | (direct_ ? O_DIRECT : 0));
  // This needs no privilege, and whether it worked is judged from the kernel's counters.
  if (file.valid() && !direct_ && method_->wished != ReadMethod::cached)
    ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
}

void ColdFile::fall_back(int error) {
  // Some file systems refuse at the open, and others at the first read.
  if (direct_ && (error == EINVAL || error == EOPNOTSUPP)) {
    if (method_->wished == ReadMethod::direct)
      throw base::UsageError(
          fmt::format("the file system of {} refuses direct I/O; use --read-method evict", path_));
    method_->direct = direct_ = false;
    open();
    if (file_.value().valid()) return;
    error = file_.value().error();
  }
  throw base::MeasurementError(fmt::format("cannot read {}: {}", path_, base::errno_text(error)));
}

base::Bytes ColdFile::read(base::Bytes offset, base::Bytes count, std::byte* into,
                           const base::Workers::StopFlag& stop) {
  constexpr base::Bytes kMostInFlight = 4 * base::kMiB;
  constexpr base::Bytes kDecoderBlock = 64 * base::kKiB;
  const base::TimePoint began = base::now();
  count = std::min(count, size_ - std::min(offset, size_));
  // A direct read's length must be aligned too, so the last one asks for more than there is.
  const Transfer whole{
      .offset = offset, .data = into, .size = base::round_up(count, base::page_size()), .needed = count};
  base::Bytes done = 0;
  while (done == 0 && count > 0) {
    const bool buffered = method_->wished == ReadMethod::buffered;
    const base::Bytes piece =
        buffered ? std::max(kDecoderBlock, block_) : base::round_up(kMostInFlight / depth_, base::page_size());
    Pieces pieces(whole, buffered ? block_ : piece, piece, stop);
    const std::optional<TransferError> error =
        engine_->run({.descriptor = file_.value().get(), .direct = direct_}, pieces);
    if (!error) {
      done = pieces.arrived();
    } else if (error->code != 0) {
      fall_back(error->code);
    } else {
      throw base::MeasurementError(fmt::format("{} ended after {} of its {} bytes; is something writing to it?",
                                               path_, error->offset, size_));
    }
  }
  cost_->whole_time += base::now() - began;
  cost_->bytes += done;
  cost_->direct_bytes += direct_ ? done : 0;
  cost_->stored_bytes += static_cast<base::Bytes>(
      density_ * static_cast<double>(direct_ ? done : base::round_up(done, 4 * base::kKiB)));
  return done;
}

}  // namespace stallmap::data
