#include "workload/sample_choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/data/format.hpp"
#include "io/data/shuffle.hpp"
#include "stages/stage.hpp"

namespace stallmap::workload {
namespace {

enum class Kind { image, note, other };

constexpr std::array kImageSuffixes{"jpg", "jpeg", "jpe", "jfif", "png"};
constexpr std::array kNoteSuffixes{"txt",  "md",  "rst",  "json", "xml",    "csv",  "tsv",
                                   "yaml", "yml", "cls",  "ini",  "log",    "py",   "sh",
                                   "md5",  "idx", "html", "toml", "sha256", "index"};
constexpr std::array kNoteNames{"readme",    "license",  "licence",   "copying",
                                "thumbs.db", "_success", "_metadata", "_common_metadata"};
/// Kinds of file that hold one picture, sound, film, scan or structure.
constexpr std::array kSingleSuffixes{"webp", "gif", "bmp",  "tif", "tiff", "avif", "heic", "jxl",
                                     "jp2",  "exr", "ppm",  "pgm", "wav",  "flac", "mp3",  "ogg",
                                     "opus", "m4a", "mp4",  "mkv", "webm", "avi",  "mov",  "nii",
                                     "dcm",  "mha", "nrrd", "ply", "pcd",  "pdb",  "cif",  "pdf"};

std::string lower_name(std::string_view path) {
  return base::lower_case(path.substr(path.rfind('/') + 1));
}

bool among(const auto& list, const std::string& word) {
  return std::find(list.begin(), list.end(), word) != list.end();
}

using BySuffix = std::map<std::string, std::vector<std::size_t>>;

/// Small files that are named for large ones, as u0.lab is for u0.wav, describe those.
void mark_sidecars(const data::Source& source, const data::FileList& listed, const BySuffix& unknown,
                   std::vector<Kind>& kinds) {
  constexpr std::size_t kLooks = 8;
  constexpr std::size_t kMostSuffixes = 16;
  if (unknown.size() < 2 || unknown.size() > kMostSuffixes) return;
  // Labels may lie in a folder of their own.
  const auto stem = [&](std::size_t file) {
    const std::string_view name = listed[file].substr(listed[file].rfind('/') + 1);
    return name.substr(0, name.find('.'));
  };
  std::map<std::string, double> sizes;
  for (const auto& [suffix, files] : unknown) {
    const std::size_t looks = std::min(files.size(), kLooks);
    for (std::size_t i = 0; i < looks; ++i)
      sizes[suffix] +=
          static_cast<double>(source.size(listed[files[data::shuffled(i, files.size(), 0)]]).value) /
          static_cast<double>(looks);
  }
  const auto& [main, main_files] = *std::ranges::max_element(unknown, {}, [&](const auto& entry) {
    return sizes[entry.first] * static_cast<double>(entry.second.size());
  });
  std::unordered_set<std::string_view> stems;
  for (const std::size_t file : main_files) stems.insert(stem(file));
  for (const auto& [suffix, files] : unknown) {
    const auto named =
        std::ranges::count_if(files, [&](std::size_t file) { return stems.contains(stem(file)); });
    if (4 * sizes[suffix] > sizes[main] || 2 * named <= std::ssize(files)) continue;
    for (const std::size_t file : files) kinds[file] = kinds[file] == Kind::other ? Kind::note : kinds[file];
  }
}

std::vector<Kind> classify(const data::Source& source, const data::FileList& listed) {
  constexpr std::size_t kOpenedForSuffix = 8;
  constexpr std::size_t kMostOpened = 256;
  std::vector<Kind> kinds(listed.size(), Kind::other);
  BySuffix unknown;
  for (std::size_t file = 0; file < listed.size(); ++file) {
    const std::string name = lower_name(listed[file]);
    const std::string suffix = suffix_of(name);
    if (among(kImageSuffixes, suffix)) {
      kinds[file] = Kind::image;
    } else if (among(kNoteSuffixes, suffix) || among(kNoteNames, name)) {
      kinds[file] = Kind::note;
    } else {
      unknown[suffix].push_back(file);
    }
  }
  std::size_t opened = 0;
  for (const auto& [suffix, files] : unknown) {
    bool images = false;
    for (std::size_t i = 0; i < std::min(files.size(), kOpenedForSuffix) && opened < kMostOpened && !images;
         ++i, ++opened) {
      const std::string start = source.peek(listed[files[data::shuffled(i, files.size(), 0)]], 0, 8).value;
      images = stages::looks_like_image(std::as_bytes(std::span(start)));
    }
    for (const std::size_t file : files) kinds[file] = images ? Kind::image : Kind::other;
  }
  mark_sidecars(source, listed, unknown, kinds);
  return kinds;
}

base::Bytes mean_size(const data::Source& source, const data::FileList& files, std::uint64_t parts) {
  constexpr std::size_t kMostLookedAt = 256;
  base::Bytes total = 0;
  std::size_t usable = 0;
  base::Bytes left_out = 0;
  std::string problem = "are empty";
  for (std::size_t i = 0; i < std::min(files.size(), kMostLookedAt); ++i) {
    const std::string_view name = files[data::shuffled(i, files.size(), 0)];
    data::Attempt<base::Bytes> size = source.size(name);
    if (size.problem.empty() && usable == 0) size.problem = source.peek(name, 0, 0).problem;
    if (!size.problem.empty()) {
      if (left_out > 0) continue;
      problem =
          fmt::format("cannot be read ({}: {}); get read access to them", source.path(name), size.problem);
    } else if (size.value / parts > data::kLargestSample) {
      problem =
          "are over 1 GiB each, and a file is read as one sample; say how many each holds with "
          "--samples-per-file";
      left_out += size.value;
    } else if (size.value > 0) {
      total += size.value;
      ++usable;
    }
  }
  // A few small files say nothing of the large ones, unless they are as many as an archive's contents are.
  if (usable == 0 || (left_out > total && usable < kMostLookedAt - 2))
    throw base::UsageError(fmt::format("{}the samples in the data folder {} {}",
                                       usable > 0 ? "by their bytes, most of " : "", source.location(),
                                       problem));
  return std::max<base::Bytes>(total / usable / parts, 1);
}

struct Amount {
  std::size_t files = 0;
  double bytes = 0;  ///< estimated from a few of them
};

Amount amount_of(Kind kind, const std::vector<Kind>& kinds, const data::Source& source,
                 const data::FileList& listed) {
  constexpr std::size_t kMostLookedAt = 32;
  std::vector<std::size_t> files;
  for (std::size_t file = 0; file < kinds.size(); ++file) {
    if (kinds[file] == kind) files.push_back(file);
  }
  Amount amount{files.size()};
  const std::size_t looks = std::min(files.size(), kMostLookedAt);
  for (std::size_t i = 0; i < looks; ++i) {
    const base::Bytes size = source.size(listed[files[data::shuffled(i, files.size(), 0)]]).value;
    amount.bytes += static_cast<double>(size) * static_cast<double>(files.size()) / static_cast<double>(looks);
  }
  return amount;
}

/// What the data set consists of. A logo beside ten shards does not make a set of images, nor does the archive
/// that a set of images came from make it one of archives.
Kind main_kind(const Amount& images, const Amount& notes, const Amount& others) {
  const std::size_t rest = images.files + others.files;
  if (rest == 0 || (notes.files > 10 * rest && notes.bytes > images.bytes + others.bytes)) return Kind::note;
  const bool many_images = images.files >= 16 && images.files > others.files &&
                           (images.files > 100 * others.files || 10 * images.bytes > others.bytes);
  return images.files > 0 && (many_images || images.bytes >= others.bytes) ? Kind::image : Kind::other;
}

std::uint64_t samples_per_file(const Request& request, const Amount& all) {
  const double parts = all.bytes / static_cast<double>(all.files * request.spec.sample_size);
  if (request.sample_size_is_known && parts >= 2) return static_cast<std::uint64_t>(parts);
  // A workload of shards says nothing of how plain files are cut.
  const data::Arrangement& stated = request.spec.arrangement;
  return stated.format->holds == data::Format::Holds::files && stated.shards() ? 1 : stated.samples_per_file;
}

/// For files that are taken for one sample each.
Guess guess_for(const Samples& samples, const Request& request, const Guess& of_arrays) {
  const double of_stated =
      static_cast<double>(samples.mean_size) / static_cast<double>(request.spec.sample_size);
  if (request.format != nullptr || request.spec.arrangement.axis == data::Axis::whole ||
      stages::content_for(samples.prep) != stages::Content::bytes || (request.spec_given && of_stated < 2))
    return {};
  if (!of_arrays.premise.empty()) return of_arrays;
  std::string_view name = (*samples.files)[samples.files->size() / 2];
  if (name.ends_with(".gz")) name.remove_suffix(3);
  if (among(kSingleSuffixes, suffix_of(name))) return {};
  return {"each file is one sample",
          fmt::format(
              "stallmap does not know what {} holds. Say how many samples a file has with --samples-per-file.",
              base::printable((*samples.files)[samples.files->size() / 2])),
          true};
}

std::optional<Samples> shards_of(const std::shared_ptr<data::Source>& source, const data::FileList& listed,
                                 const std::vector<Kind>& kinds, Kind main, const Request& request) {
  const bool text =
      main == Kind::note || (request.format != nullptr && request.format->holds == data::Format::Holds::text);
  if (main == Kind::image && request.format == nullptr) return std::nullopt;
  std::vector<std::size_t> candidates;
  for (std::size_t file = 0; file < kinds.size(); ++file) {
    if (text && kinds[file] == Kind::note ? suffix_of(listed[file]) == "json" : kinds[file] == Kind::other)
      candidates.push_back(file);
  }
  // Hugging Face's datasets keeps what it has derived from its shards beside them.
  const auto derived = [&](std::size_t file) {
    return lower_name(listed[file]).starts_with("cache-") && listed[file].ends_with(".arrow");
  };
  if (!std::ranges::all_of(candidates, derived)) std::erase_if(candidates, derived);
  return choose_shards(source, data::formats(), listed, candidates, request);
}

/// A file that is one array is a plain one. So is one that the user's function opens itself.
bool are_plain(const Samples& shards, const Request& request) {
  if (shards.arrangement.axis != data::Axis::whole) return false;
  return shards.arrangement.format == &data::npy_format() ||
         (request.format == nullptr && request.prep.starts_with("python:"));
}

void skip_others(const data::FileList& listed, const std::vector<Kind>& kinds, const data::FileList& shards,
                 record::SkipLog& skipped) {
  for (std::size_t file = 0, shard = 0; file < listed.size(); ++file) {
    if (shard < shards.size() && shards[shard] == listed[file]) {
      ++shard;
    } else {
      skipped.add(kinds[file] == Kind::other ? record::skip_reason::kUnlike : record::skip_reason::kLabels,
                  listed[file]);
    }
  }
}

}  // namespace

std::string suffix_of(std::string_view path) {
  const std::string name = lower_name(path);
  const std::size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(dot + 1);
}

Samples choose_samples(const std::shared_ptr<data::Source>& source, const data::FileList& listed,
                       const Request& request, record::SkipLog& skipped, base::Seconds time) {
  const std::string& folder = source->location();
  const std::string& prep = request.prep;
  const std::vector<Kind> kinds = classify(*source, listed);
  const auto amount = [&](Kind kind) { return amount_of(kind, kinds, *source, listed); };
  const Amount images = amount(Kind::image);
  const Kind main = main_kind(images, amount(Kind::note), amount(Kind::other));

  std::optional<Samples> shards = shards_of(source, listed, kinds, main, request);
  if (shards && !are_plain(*shards, request)) {
    skip_others(listed, kinds, *shards->files, skipped);
    measure_shards(source, *shards, time);
    const bool as_stated = request.spec_given && shards->payload_size < 2 * request.spec.sample_size &&
                           2 * shards->payload_size > request.spec.sample_size;
    if (as_stated && shards->arrangement.format->holds == data::Format::Holds::arrays) shards->guess = {};
    return std::move(*shards);
  }

  Samples samples;
  samples.prep = !prep.empty() ? prep : (main == Kind::other ? "none" : "image");
  const bool needs_images = stages::content_for(samples.prep) == stages::Content::image;
  if (needs_images && (images.files == 0 || (prep.empty() && main == Kind::note))) {
    throw base::UsageError(fmt::format(
        "the data folder {} holds {}; give --data another, or read its files undecoded with --prep none",
        folder, images.files == 0 ? "no JPEG or PNG images" : "mostly text files"));
  }
  const auto files = std::make_shared<data::FileList>();
  const Kind wanted = needs_images ? Kind::image : main;
  for (std::size_t file = 0; file < listed.size(); ++file) {
    if (kinds[file] == wanted) {
      files->add(listed[file]);
    } else if (kinds[file] == Kind::note) {
      skipped.add(record::skip_reason::kLabels, listed[file]);
    } else {
      skipped.add(needs_images ? name_of(stages::Flaw::not_an_image) : record::skip_reason::kUnlike,
                  listed[file]);
    }
  }
  samples.files = files;
  if (wanted != Kind::image) samples.arrangement.samples_per_file = samples_per_file(request, amount(wanted));
  samples.mean_size = mean_size(*source, *files, samples.arrangement.samples_per_file);
  samples.payload_size = samples.mean_size;
  samples.file_size = samples.mean_size * samples.arrangement.samples_per_file;
  if (wanted != Kind::image && samples.arrangement.whole_files())
    samples.guess = guess_for(samples, request, shards ? shards->guess : Guess{});
  return samples;
}

}  // namespace stallmap::workload
