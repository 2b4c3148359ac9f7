// HDF5 would undo its filters on one thread at a time, and a loader has a process for each worker. So it is
// done here, for the filters that HDF5 itself has.

#include "io/data/formats/hdf5/row.hpp"

#include <cstring>

#include "io/data/formats/codec.hpp"
#include "io/data/formats/pickler.hpp"

namespace stallmap::data {
namespace {

std::span<char> chars_of(const base::AlignedBuffer& buffer, base::Bytes size) {
  return {reinterpret_cast<char*>(buffer.data()), size};
}

template <std::size_t kItem>
void unshuffle(std::string_view in, std::size_t item, char* __restrict out) {
  if (kItem > 0) item = kItem;
  const std::size_t items = in.size() / item;
  for (std::size_t at = 0; at < items; ++at) {
    for (std::size_t byte = 0; byte < item; ++byte) out[at * item + byte] = in[byte * items + at];
  }
  in.substr(items * item).copy(out + items * item, item);
}

/// Copies what the row has of a chunk, line by line along the last axis.
void place(const StoredRow& stored, const Shape& corner, std::string_view chunk, char* out) {
  const Shape& shape = stored.array.shape;
  const std::span<const std::uint64_t> box = std::span(stored.chunk_shape).subspan(1);
  // Axes that the chunk spans whole make its lines longer.
  std::size_t axes = shape.size();
  base::Bytes unit = stored.array.item;
  for (; axes > 0 && box[axes - 1] == shape[axes - 1]; --axes) unit *= shape[axes - 1];
  const auto inside = [&](std::size_t axis) { return std::min(box[axis], shape[axis] - corner[axis + 1]); };
  const base::Bytes line = axes > 0 ? unit * inside(axes - 1) : unit;
  for (Shape at(axes, 0);;) {
    std::uint64_t from = stored.row - corner[0];
    std::uint64_t to = 0;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      from = from * box[axis] + at[axis];
      to = to * shape[axis] + corner[axis + 1] + at[axis];
    }
    std::memcpy(out + to * unit, &chunk[from * unit], line);
    std::size_t axis = axes > 0 ? axes - 1 : 0;
    for (; axis > 0 && ++at[axis - 1] == inside(axis - 1); --axis) at[axis - 1] = 0;
    if (axis == 0) return;
  }
}

class RowBundle final : public Bundle {
 public:
  RowBundle(std::shared_ptr<const std::vector<StoredRow>> parts, base::Bytes stored_bytes, bool pickled,
            std::shared_ptr<BufferPool> pool)
      : parts_(std::move(parts)), stored_bytes_(stored_bytes), pickled_(pickled), pool_(std::move(pool)) {}

  Unpacked unpack() override {
    const auto rows = std::make_shared<std::vector<Piece>>();
    Unpacked result{.samples = {{}}, .memory = rows, .stored_bytes = static_cast<double>(stored_bytes_)};
    for (const StoredRow& part : *parts_) {
      const std::optional<Piece> row = part.chunk_shape.empty() ? part.whole : assemble(part);
      if (!row) return {.flaw = flaw::kDamaged};
      result.samples[0].offer(rows->emplace_back(*row).bytes);
    }
    if (!pickled_) return result;
    Pickler whole;
    whole.begin_dict();
    for (std::size_t part = 0; part < rows->size(); ++part) {
      const Array& array = (*parts_)[part].array;
      whole.text(array.name);
      array.type.empty() ? whole.bytes((*rows)[part].bytes)
                         : whole.array(array.type, array.shape, (*rows)[part].bytes);
    }
    whole.end_dict();
    whole.end_sample();
    whole.move_into(result);
    return result;
  }
  [[nodiscard]] std::shared_ptr<Bundle> again(const Bundle* /*before*/) const override {
    return std::make_shared<RowBundle>(parts_, stored_bytes_, pickled_, pool_);
  }

 private:
  std::optional<Piece> assemble(const StoredRow& stored) {
    const auto memory = pool_->take(stored.array.bytes());
    const std::span<char> row = chars_of(*memory, stored.array.bytes());
    const base::Bytes size = Array{.item = stored.array.item, .shape = stored.chunk_shape}.bytes();
    // Chunks that were never written are zeros.
    if (stored.sparse) std::ranges::fill(row, '\0');
    for (const StoredRow::Chunk& chunk : stored.chunks) {
      const Piece plain = unfilter(stored, chunk, size);
      if (plain.bytes.size() < size) return std::nullopt;
      place(stored, chunk.corner, plain.bytes, row.data());
    }
    return Piece{{row.data(), row.size()}, memory};
  }

  /// Empty if it is damaged.
  Piece unfilter(const StoredRow& stored, const StoredRow::Chunk& chunk, base::Bytes size) {
    constexpr std::size_t kChecksum = 4;
    Piece piece = chunk.piece;
    for (std::size_t filter = stored.filters.size(); filter-- > 0;) {
      if ((chunk.skipped_filters >> filter & 1U) != 0) continue;
      if (stored.filters[filter] == StoredRow::Filter::checksum) {
        piece.bytes.remove_suffix(std::min(kChecksum, piece.bytes.size()));
        continue;
      }
      const bool inflates = stored.filters[filter] == StoredRow::Filter::deflate;
      const base::Bytes most = inflates ? size + 2 * kChecksum : piece.bytes.size();
      const auto memory = pool_->take(most);
      std::span<char> room = chars_of(*memory, most);
      if (inflates) {
        if (!coder_) coder_ = make_unpacker(Codec::gzip);
        if (!coder_->code(piece.bytes, room, true) || !coder_->at_end()) return {};
      } else {
        const std::size_t item = stored.array.item;
        (item == 2 ? unshuffle<2> : item == 4 ? unshuffle<4> : unshuffle<0>)(piece.bytes, item, room.data());
        room = {};
      }
      piece = {{chars_of(*memory, 0).data(), most - room.size()}, memory};
    }
    return piece;
  }

  std::shared_ptr<const std::vector<StoredRow>> parts_;
  base::Bytes stored_bytes_;
  bool pickled_;
  std::shared_ptr<BufferPool> pool_;
  std::unique_ptr<Coder> coder_;
};

}  // namespace

std::shared_ptr<Bundle> bundle_of_row(std::vector<StoredRow> parts, base::Bytes stored_bytes, bool pickled,
                                      std::shared_ptr<BufferPool> pool) {
  return std::make_shared<RowBundle>(std::make_shared<const std::vector<StoredRow>>(std::move(parts)),
                                     stored_bytes, pickled, std::move(pool));
}

}  // namespace stallmap::data
