// As numpy.load() does, a reader takes a file's arrays whole. Inflating them and checking their sums is prep.

#include "io/data/formats/npz.hpp"

#include <zip.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>
#include <functional>

#include "io/data/formats/arrays.hpp"
#include "io/data/formats/pickler.hpp"

namespace stallmap::data {
namespace {

using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

/// The arrays of an npz file, whose bytes `read` gives.
class Archive : base::Immovable {
 public:
  using Read = std::function<std::string_view(base::Bytes offset, base::Bytes count)>;

  Archive(base::Bytes size, Read read) : size_(size), read_(std::move(read)) {
    zip_source_t* source = zip_source_function_create(serve, this, nullptr);
    if (source == nullptr) throw std::bad_alloc();
    zip_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (!zip_) zip_source_free(source);
    pass_on_error();
  }

  /// None if the file is damaged.
  std::vector<NpyHeader> headers() {
    constexpr zip_int64_t kMostArrays = 100'000;
    std::vector<NpyHeader> found;
    const zip_int64_t entries = zip_ ? std::min(zip_get_num_entries(zip_.get(), 0), kMostArrays) : 0;
    for (zip_uint64_t entry = 0; std::cmp_less(entry, entries); ++entry) {
      std::string start(NpyHeader::kLongest, '\0');
      start.resize(extract(entry, start, false));
      const char* stored_name = zip_get_name(zip_.get(), entry, 0);
      std::optional<NpyHeader> header = NpyHeader::parse(start);
      if (!header || stored_name == nullptr) return {};
      const std::string_view name = stored_name;
      header->array.name = name.substr(0, name.rfind(".npy"));
      found.push_back(std::move(*header));
    }
    return found;
  }

  /// Returns how much of `into` it has filled. With `to_end`, that is 0 unless the sum is right.
  std::size_t extract(zip_uint64_t entry, std::span<char> into, bool to_end) {
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(zip_.get(), entry, 0),
                                                                    zip_fclose);
    std::size_t filled = 0;
    // In pieces, the sum is taken from the CPU's cache.
    for (zip_int64_t got = 1;
         member && got > 0 && filled<into.size(); filled += got> 0 ? static_cast<std::size_t>(got) : 0)
      got = zip_fread(member.get(), &into[filled], std::min(into.size() - filled, 256 * base::kKiB));
    if (char beyond = 0; member && to_end && zip_fread(member.get(), &beyond, 1) < 0) filled = 0;
    pass_on_error();
    return filled;
  }

  /// A member that is not compressed, where it lies in the file. Empty if it is compressed, or its sum is
  /// wrong.
  std::string_view in_place(zip_uint64_t entry) {
    zip_stat_t facts;
    std::array<char, 1> first{};
    if (zip_stat_index(zip_.get(), entry, 0, &facts) != 0 || facts.comp_method != ZIP_CM_STORE ||
        extract(entry, first, false) == 0)
      return {};
    const std::string_view bytes = read_(at_ - 1, facts.size);
    return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == facts.crc
               ? bytes
               : std::string_view();
  }

 private:
  void pass_on_error() const {
    if (error_) std::rethrow_exception(error_);
  }

  static zip_int64_t serve(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    Archive& self = *static_cast<Archive*>(state);
    switch (command) {
      case ZIP_SOURCE_READ:
        return self.copy(static_cast<char*>(data), length);
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = self.size_;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t to = zip_source_seek_compute_offset(self.at_, self.size_, data, length, nullptr);
        if (to >= 0) self.at_ = static_cast<base::Bytes>(to);
        return to >= 0 ? 0 : -1;
      }
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(self.at_);
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_ERROR:
        std::fill_n(static_cast<int*>(data), 2, ZIP_ER_READ);
        return 2 * sizeof(int);
      default:
        return 0;
    }
  }

  /// No exception may cross libzip's frames.
  zip_int64_t copy(char* into, base::Bytes count) try {
    const std::size_t got = read_(at_, count).copy(into, count);
    at_ += got;
    return static_cast<zip_int64_t>(got);
  } catch (...) {
    error_ = std::current_exception();
    return -1;
  }

  base::Bytes size_;
  Read read_;
  base::Bytes at_ = 0;
  std::exception_ptr error_;
  Zip zip_{nullptr, zip_discard};
};

/// How the arrays of one file make samples.
struct NpzLayout {
  NpzLayout(std::vector<NpyHeader> found, const Arrangement& arrangement) : headers(std::move(found)) {
    if (headers.empty()) return;
    std::vector<Array> arrays;
    for (const NpyHeader& header : headers) arrays.push_back(header.array);
    main = static_cast<std::size_t>(std::ranges::max_element(arrays, {}, &Array::bytes) - arrays.begin());
    const Array& largest = arrays[main];
    division = divide(arrays, arrangement, "npz");
    if (largest.item == 0 || headers[main].fortran)
      division = {.axis = Axis::whole, .guess = "each file is one sample"};
    samples = division.axis == Axis::rows ? largest.rows() : 1;
    // DLIO stacks its samples along the last axis of x, and has a label for each in y.
    if (arrays.size() == 2 && arrays[0].name == "x" && largest.shape.size() > 1 && largest.item > 0 &&
        arrays[1].shape == Shape{largest.shape.back()} && largest.rows() != largest.shape.back()) {
      division = {Axis::whole};
      samples = largest.shape.back();
    }
    if (largest.bytes() < samples) samples = 1;
  }

  std::vector<NpyHeader> headers;
  std::size_t main = 0;
  Division division;
  std::uint64_t samples = 0;
};

class NpzBundle final : public Bundle {
 public:
  NpzBundle(Piece file, std::shared_ptr<const NpzLayout> layout, bool pickled, std::shared_ptr<BufferPool> pool)
      : file_(std::move(file)), layout_(std::move(layout)), pickled_(pickled), pool_(std::move(pool)) {}

  Unpacked unpack() override {
    constexpr std::uint64_t kAtOnce = 1024;
    if (!memory_ && !extract()) return {.flaw = flaw::kDamaged};
    const std::uint64_t samples = layout_->samples;
    const std::uint64_t end = std::min(taken_ + kAtOnce, samples);
    Unpacked result{.memory = memory_,
                    .stored_bytes = static_cast<double>(file_.bytes.size()) *
                                    static_cast<double>(end - taken_) / static_cast<double>(samples),
                    .last = end == samples};
    Pickler whole;
    for (; taken_ < end; ++taken_) {
      // With its header, a lone array says what type and shape it has.
      result.samples.push_back({samples == 1 ? members_[layout_->main] : part_of(layout_->main)});
      if (pickled_) pickle(whole);
    }
    if (pickled_) whole.move_into(result);
    return result;
  }
  [[nodiscard]] std::shared_ptr<Bundle> again(const Bundle* /*before*/) const override {
    return std::make_shared<NpzBundle>(file_, layout_, pickled_, pool_);
  }

 private:
  bool extract() {
    memory_ = std::make_shared<std::vector<std::shared_ptr<const void>>>(1, file_.memory);
    Archive archive(file_.bytes.size(),
                    [&](base::Bytes offset, base::Bytes count) { return file_.bytes.substr(offset, count); });
    for (const NpyHeader& header : layout_->headers) {
      const base::Bytes size = header.size + header.array.bytes();
      std::string_view member = archive.in_place(members_.size());
      if (member.size() < size) {
        const auto buffer = pool_->take(size);
        const std::span room(reinterpret_cast<char*>(buffer->data()), size);
        if (archive.extract(members_.size(), room, true) < size) return false;
        memory_->push_back(buffer);
        member = {room.data(), size};
      }
      members_.push_back(member.substr(0, size));
    }
    return true;
  }

  [[nodiscard]] std::string_view part_of(std::size_t member) const {
    const NpyHeader& header = layout_->headers[member];
    const base::Bytes size = header.array.bytes() / layout_->samples;
    return members_[member].substr(header.size + taken_ * size, size);
  }

  void pickle(Pickler& out) const {
    out.begin_dict();
    for (std::size_t member = 0; member < members_.size(); ++member) {
      const Array& array = layout_->headers[member].array;
      const bool by_row = layout_->division.axis == Axis::rows && array.rows() == layout_->samples;
      if (array.item == 0 || layout_->headers[member].fortran) continue;
      out.text(array.name);
      if (by_row) {
        out.array(array.type, array.row_shape(), part_of(member));
      } else if (layout_->division.axis == Axis::whole && layout_->samples > 1) {
        out.array(array.type, std::span(array.shape).first(array.shape.size() - 1), part_of(member));
      } else {
        out.array(array.type, array.shape, members_[member].substr(layout_->headers[member].size));
      }
    }
    out.end_dict();
    out.end_sample();
  }

  Piece file_;
  std::shared_ptr<const NpzLayout> layout_;
  bool pickled_;
  std::shared_ptr<BufferPool> pool_;
  std::shared_ptr<std::vector<std::shared_ptr<const void>>> memory_;
  std::vector<std::string_view> members_;
  std::uint64_t taken_ = 0;
};

class NpzCursor final : public SampleCursor {
 public:
  NpzCursor(FileWindow& file, const Arrangement& arrangement) : file_(&file), arrangement_(arrangement) {}

  Parsed next(const base::Workers::StopFlag& stop) override {
    const base::Bytes size = file_->size();
    if (size == 0) return {Parsed::Kind::end};
    if (size > kLargestSample) return {Parsed::Kind::large_group};
    Piece whole = file_->piece(0, size, false, stop);
    if (whole.bytes.size() < size) return fell_short(stop);
    if (count(stop) == 0) return {Parsed::Kind::damaged};
    double unpacked = 0;
    for (const NpyHeader& header : layout_->headers) unpacked += static_cast<double>(header.array.bytes());
    if (unpacked > 4.0 * kLargestSample) return {Parsed::Kind::large_group};
    return {
        .kind = Parsed::Kind::sample,
        .size = size,
        .last = true,
        .bundle = std::make_shared<NpzBundle>(std::move(whole), layout_, arrangement_.pickled, file_->pool()),
        .in_bundle = layout_->samples};
  }
  [[nodiscard]] std::uint64_t place() const override { return 0; }
  std::optional<std::uint64_t> count(const base::Workers::StopFlag& /*stop*/) override {
    if (!layout_) {
      Archive archive(file_->size(),
                      [&](base::Bytes offset, base::Bytes count) { return file_->range(offset, count, {}); });
      layout_ = std::make_shared<NpzLayout>(archive.headers(), arrangement_);
    }
    return layout_->samples;
  }
  [[nodiscard]] Division division() const override { return layout_->division; }

 private:
  FileWindow* file_;
  Arrangement arrangement_;
  std::shared_ptr<const NpzLayout> layout_;
};

class NpzWriter final : public SampleWriter {
 public:
  explicit NpzWriter(std::uint64_t samples) : samples_(samples) {}
  std::string add(std::string_view /*name*/, std::string sample) override {
    if (values_.empty()) values_ = NpyHeader::write("|u1", Shape{samples_, sample.size()});
    values_ += sample;
    return {};
  }

  std::string finish() override {
    const std::string labels = NpyHeader::write("<i8", Shape{samples_}) + std::string(8 * samples_, '\0');
    const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> memory(
        zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
    require(memory != nullptr);
    Zip zip(zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr), zip_discard);
    require(zip != nullptr);
    zip_source_keep(memory.get());
    for (const auto& [name, bytes] :
         {std::pair<const char*, std::string_view>("x.npy", values_), {"y.npy", labels}}) {
      const auto entry = static_cast<zip_uint64_t>(
          zip_file_add(zip.get(), name, zip_source_buffer(zip.get(), bytes.data(), bytes.size(), 0), 0));
      // With a fixed date, the same set always has the same bytes.
      require(zip_set_file_compression(zip.get(), entry, ZIP_CM_STORE, 0) == 0 &&
              zip_file_set_dostime(zip.get(), entry, 0, 0x21, 0) == 0);
    }
    require(zip_close(zip.release()) == 0);
    values_ = std::string();
    zip_stat_t facts;
    require(zip_source_stat(memory.get(), &facts) == 0 && zip_source_open(memory.get()) == 0);
    std::string file(facts.size, '\0');
    require(zip_source_read(memory.get(), file.data(), file.size()) == std::ssize(file));
    return file;
  }

 private:
  /// All of it happens in memory.
  static void require(bool succeeded) {
    if (!succeeded) throw std::bad_alloc();
  }

  std::uint64_t samples_;
  std::string values_;
};

}  // namespace

std::unique_ptr<SampleCursor> open_npz(FileWindow& file, const Opening& opening) {
  return std::make_unique<NpzCursor>(file, opening.arrangement);
}

std::unique_ptr<SampleWriter> npz_writer(std::uint64_t samples) {
  return std::make_unique<NpzWriter>(samples);
}

}  // namespace stallmap::data
