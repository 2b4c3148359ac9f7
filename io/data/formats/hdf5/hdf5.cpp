// As a map-style loader with h5py does: the samples of an open file, in a random order.

#include <fmt/format.h>

#include <list>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/data/formats/hdf5/dataset.hpp"
#include "io/data/shuffle.hpp"
#include "record/hdf5_common.hpp"

namespace stallmap::data {
namespace {

/// A group with more members has a sample in each.
constexpr std::size_t kMostFields = 32;

/// What lies at or below one place of a file.
struct Contents {
  std::list<Hdf5Dataset> datasets;
  std::vector<std::string> members;  ///< of the largest group that has many
  std::string unopened;

  /// For ask(). Names are relative to `top`.
  void gather(const record::Handle& file, const std::string& top) {
    constexpr std::size_t kMostVisited = 1000;
    *this = {};
    std::vector<std::string> paths{top};
    for (std::size_t next = 0; next < std::min(paths.size(), kMostVisited); ++next) {
      const std::string path = paths[next];
      const hid_t id = H5Oopen(file, path.empty() ? "/" : path.c_str(), H5P_DEFAULT);
      if (H5L_info_t link{}; id < 0) {
        // A link by name may lead nowhere.
        if (H5Lget_info(file, path.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD)
          unopened = path;
        continue;
      }
      record::Handle object(id, "H5Oopen");
      if (H5Iget_type(id) == H5I_DATASET) {
        datasets.emplace_back(std::move(object), path == top ? "data" : path.substr(top.size() + 1));
      } else if (H5Iget_type(id) == H5I_GROUP) {
        std::vector<std::string> below = record::children_of(object);
        for (std::string& name : below) name.insert(0, path + "/");
        if (below.size() <= kMostFields || !top.empty()) {
          paths.insert(paths.end(), below.begin(), below.end());
        } else if (below.size() > members.size()) {
          members = std::move(below);
        }
      }
    }
  }
};

class Hdf5Cursor final : public SampleCursor {
 public:
  Hdf5Cursor(FileWindow& file, const Opening& opening) : file_(&file), reader_(file), opening_(opening) {}
  ~Hdf5Cursor() override {
    const std::lock_guard lock(record::hdf5_mutex());
    contents_ = {};
    member_ = {};
    root_.reset();
  }

  Parsed next(const base::Workers::StopFlag& stop) override try {
    const base::Bytes before = file_->cost().bytes;
    if (!look(stop)) return {file_->size() == 0 ? Parsed::Kind::end : Parsed::Kind::damaged};
    if (opening_.place >= samples_) return {Parsed::Kind::end};
    const std::uint64_t sample = shuffled(opening_.place, samples_, opening_.seed);
    const bool in_members = !contents_.members.empty();
    if (in_members && !reader_.ask([&] { member_.gather(root_.value(), contents_.members[sample]); }, stop))
      return {Parsed::Kind::damaged};
    if (!member_.unopened.empty()) return {Parsed::Kind::damaged};
    const bool by_row = !in_members && division_.axis == Axis::rows;
    std::vector<StoredRow> parts;
    for (Hdf5Dataset& dataset : (in_members ? member_ : contents_).datasets) {
      const Array& array = dataset.array();
      if (by_row && array.rows() != samples_) continue;
      if (!dataset.problem().empty()) refuse(array.name, dataset.problem());
      if ((by_row ? array.row_bytes() : array.bytes()) > kLargestSample) return {Parsed::Kind::too_large};
      auto part = dataset.read(reader_, *file_, by_row ? std::optional(sample) : std::nullopt, stop);
      if (!part) return {Parsed::Kind::damaged};
      parts.push_back(std::move(*part));
    }
    return {.kind = Parsed::Kind::sample,
            .last = ++opening_.place == samples_,
            .bundle = bundle_of_row(std::move(parts), file_->cost().bytes - before,
                                    opening_.arrangement.pickled, file_->pool()),
            .in_bundle = 1};
  } catch (const Hdf5Reader::Stopped&) {
    return {Parsed::Kind::needs_more};
  }
  [[nodiscard]] std::uint64_t place() const override { return opening_.place; }
  std::optional<std::uint64_t> count(const base::Workers::StopFlag& stop) override try {
    return look(stop) ? samples_ : 0;
  } catch (const Hdf5Reader::Stopped&) {
    return std::nullopt;
  }
  [[nodiscard]] Division division() const override { return division_; }

 private:
  bool look(const base::Workers::StopFlag& stop) {
    if (looked_) return true;
    const auto open = [&] {
      if (!root_) root_.emplace(reader_.open());
      contents_.gather(*root_, "");
    };
    if (!reader_.ask(open, stop)) return false;
    if (!contents_.unopened.empty())
      refuse(contents_.unopened,
             "is damaged, or was written by a newer HDF5 than this build's, which is " H5_PACKAGE_VERSION);
    looked_ = true;
    samples_ = contents_.members.size();
    if (opening_.arrangement.axis == Axis::whole && samples_ > 0) {
      contents_.members = {contents_.members[0].substr(0, contents_.members[0].rfind('/')) + "/."};
      samples_ = 1;
    } else if (samples_ > 0) {
      division_ = {
          .guess = fmt::format("each of the {} members of a file's largest group is one sample", samples_),
          .cure = "If each file is one, give --samples-per-file 1."};
    } else if (!contents_.datasets.empty()) {
      std::vector<Array> arrays;
      for (const Hdf5Dataset& dataset : contents_.datasets) arrays.push_back(dataset.array());
      const Hdf5Dataset& main = *std::ranges::max_element(contents_.datasets, {},
                                                          [](const auto& one) { return one.array().bytes(); });
      division_ = divide(arrays, opening_.arrangement, "hdf5");
      if (main.varying() && main.array().shape.size() == 1 && opening_.arrangement.axis == Axis::unknown)
        division_ = {Axis::rows};
      samples_ = division_.axis == Axis::rows ? main.array().rows() : 1;
    }
    return true;
  }

  [[noreturn]] void refuse(const std::string& dataset, const std::string& problem) const {
    throw base::UsageError(fmt::format(
        "the dataset {} in {} {}; to read the files as plain bytes, give --format files and --samples-per-file",
        base::printable(dataset), opening_.source->path(opening_.name), problem));
  }

  FileWindow* file_;
  Hdf5Reader reader_;
  Opening opening_;
  std::optional<record::Handle> root_;
  Contents contents_;
  Contents member_;
  bool looked_ = false;
  Division division_;
  std::uint64_t samples_ = 0;
};

/// With DLIO's names.
class Hdf5Writer final : public SampleWriter {
 public:
  explicit Hdf5Writer(std::uint64_t samples) : samples_(samples) {}
  std::string add(std::string_view /*name*/, std::string sample) override {
    values_ += sample;
    return {};
  }

  std::string finish() override {
    const std::lock_guard lock(record::hdf5_mutex());
    const record::Handle file = record::create_in_memory();
    write(file, "labels", H5T_NATIVE_INT64, {samples_}, std::string(8 * samples_, '\0'));
    const hsize_t each = values_.size() / samples_;
    write(file, "records", H5T_NATIVE_UINT8, {samples_, each}, std::exchange(values_, {}));
    return record::bytes_of(file);
  }

 private:
  static void write(const record::Handle& file, const char* name, hid_t type, const std::vector<hsize_t>& shape,
                    const std::string& values) {
    const record::Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr),
                               "H5Screate_simple");
    const record::Handle creation(H5Pcreate(H5P_DATASET_CREATE), "H5Pcreate");
    // Without a date, the same set always has the same bytes.
    record::check_hdf5(H5Pset_obj_track_times(creation, false), "H5Pset_obj_track_times");
    const record::Handle dataset(H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT),
                                 "H5Dcreate");
    record::check_hdf5(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()), "H5Dwrite");
  }

  std::uint64_t samples_;
  std::string values_;
};

bool looks_like_hdf5(const Glance& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  // MATLAB puts a block of its own first.
  return file.start.starts_with(kSignature) || (file.start.starts_with("MATLAB 7.3") && file.size > 512);
}

}  // namespace

const Format& hdf5_format() {
  static constexpr Format kFormat{
      .name = "hdf5",
      .framing = 8,
      .recognises = looks_like_hdf5,
      .open = [](FileWindow& file, const Opening& opening) -> std::unique_ptr<SampleCursor> {
        return std::make_unique<Hdf5Cursor>(file, opening);
      },
      .writer = [](std::uint64_t samples) -> std::unique_ptr<SampleWriter> {
        return std::make_unique<Hdf5Writer>(samples);
      },
      .order = Format::Order::random,
      .holds = Format::Holds::arrays,
      .states_count = true,
      .bundles = true,
      .written_in_memory = true};
  return kFormat;
}

}  // namespace stallmap::data
